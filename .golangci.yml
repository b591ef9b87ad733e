version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Each folder's package comment says the same in words.
    depguard:
      rules:
        product:
          files: ['!$test', '!**/internal/testing/**']
          deny:
            - pkg: gasket/internal/testing
            - pkg: testing$
        flags:
          files: ['!**/cmd/**']
          deny:
            - pkg: github.com/alecthomas/kong
        format:
          files: ['**/internal/format/**', '**/dialect/*.go', '**/parser/*.go', '**/model/*.go', '**/tokenizer/*.go', '!$test']
          deny:
            - pkg: net/http
            - pkg: gasket/internal/httpx
            - pkg: gasket/internal/weights/hub
            - pkg: gasket/internal/gateway
            - pkg: gasket/internal/ops
        weights:
          files: ['**/internal/weights/**', '!$test']
          deny:
            - pkg: gasket/internal/format
            - pkg: gasket/internal/gateway
            - pkg: gasket/internal/ops
        gateway:
          files: ['**/internal/gateway/**', '!$test']
          deny:
            - pkg: gasket/internal/ops
        apis:
          files: ['**/internal/gateway/api/**', '!$test']
          deny:
            - pkg: gasket/internal/format/spec
            - pkg: gasket/internal/format/parse
            - pkg: gasket/internal/gateway/engine
        ops:
          files: ['**/internal/ops/**', '!$test']
          deny:
            - pkg: gasket/internal/gateway
        plumbing:
          files: ['**/chat/*.go', '**/internal/codec/**', '**/internal/httpx/**', '**/internal/term/**', '!$test']
          deny:
            - pkg: gasket/internal/format
            - pkg: gasket/internal/weights
            - pkg: gasket/internal/gateway
            - pkg: gasket/internal/ops
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
        - (io.ReadCloser).Close
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      # The JSON library has an option that staticcheck does not know.
      - linters: [staticcheck]
        text: 'SA5008.*embed'
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
