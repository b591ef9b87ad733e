version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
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
