# shellcheck shell=bash
# Text that is full of things like markers: TypeScript with ToolCall types, JSX, Markdown and XML.
# needs: python
npm_unpack ai@7.1.5 "$DEST/ai"
npm_unpack @assistant-ui/react@0.15.37 "$DEST/assistant-ui"
wheel_unpack glad2==2.0.8 "$DEST/glad"
