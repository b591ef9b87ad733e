package messages

// Inert lists the SDK's top-level fields that cannot change an answer. gasket accepts them and does nothing.
var Inert = []string{
	"billing_policy", "cache_control", "diagnostics", "fallback_credit_token", "fallbacks", "inference_geo",
	"metadata", "server_timeout_minutes", "service_tier", "speed",
	// The SDK sends these as headers.
	"betas", "user_profile_id", "workspace_id",
}

const threadField = "thread"

// unserved reads a top-level field that asks for the work of Anthropic's servers, and reports whether name is one.
// Each is refused, or named in the reply.
func (d *decoder) unserved(name string) bool {
	switch name {
	case threadField:
		// Such a request holds only the newest messages, and would be answered without the rest.
		if d.Tag("type") == "continue" {
			d.Failf("cannot be continued: gasket stores nothing, so send the whole history in `messages`")
		}
	case "compaction":
		d.Failf("is not supported: ask for a summary in a message")
	case "resumption":
		if d.Tag("type") != "disabled" {
			d.Failf("is not supported: send a cut reply back as the last message, and the model continues it")
		}
	case "container":
		if d.Asks() {
			d.Failf("is not supported: gasket runs no code")
		}
	case "mcp_servers":
		if d.Asks() {
			d.LeaveOut(name)
		}
	case "context_management":
		d.contextEdits()
	default:
		return false
	}
	return true
}

// contextEdits does not refuse the field, which Claude Code always sends. Its edit keeps everything, as gasket does.
func (d *decoder) contextEdits() {
	for name := range d.Object() {
		if string(name) != "edits" {
			continue
		}
		for range d.Array() {
			keepsAll := false
			for name := range d.Object() {
				if string(name) == "keep" {
					keepsAll = d.Tag("type") == "all" || string(d.Raw()) == `"all"`
				}
			}
			if !keepsAll {
				d.LeaveOut("context_management")
			}
		}
	}
}
