package enginetest

import (
	"fmt"
	"net/http"
)

const tooManyTokens = "Requested token count exceeds the model's maximum context length. This model's maximum context length is %d tokens on this server. " +
	"You requested a total of %d tokens: %d tokens from the input messages and %d tokens for the completion."

// Role returns that of its Config.
func (s *Server) Role() string { return s.config.Role }

// prefill records a request, and answers with what a router passes on to the decode worker.
func (s *Server) prefill(w http.ResponseWriter, in *received) {
	_, isCheck := checkedLiteral(in.Grammar)
	g := &generation{Record: &Record{Request: in.Request}}
	g.Text = spell(s.config.Tokenizer, g.Prompt)
	s.begin(g, isCheck)
	s.end(g)
	reply(w, fmt.Sprintf(`{"choices":[],"kv_transfer_params":{"do_remote_prefill":true,"remote_engine_id":%q}}`, s.URL))
}

// spellCheck answers the one request to /generate that is not streamed.
func (s *Server) spellCheck(w http.ResponseWriter, in *received) {
	text, isCheck := checkedLiteral(in.Grammar)
	if !isCheck || s.config.Grammars == Drop {
		text = "Hello there"
	}
	reply(w, fmt.Sprintf(`{"text":%s,"output_ids":%s}`, quote(text), list(s.config.Tokenizer.EncodeString(text))))
}
