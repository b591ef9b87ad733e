# A counter and the name come before fenced JSON.
version: 1
name: counted
markers: ["⟦ponder⟧", "⟦/ponder⟧", "⟦run⟧", "⟦/run⟧"]
reasoning: {open: "⟦ponder⟧", close: "⟦/ponder⟧"}
calls:
  head: "⟦run⟧#{number} {name}\n```json\n"
  tail: "\n```⟦/run⟧"
