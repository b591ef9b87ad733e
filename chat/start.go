package chat

// Start says where in a reply a prompt ends, and so where the model's output begins.
type Start uint8

const (
	// Fresh leaves it to the model whether to reason. In a dialect with message headers, the prompt has begun the first.
	Fresh Start = iota
	// BeforeHeader is Fresh where the prompt has not begun that header.
	BeforeHeader
	// InReasoning is inside reasoning that the prompt has opened.
	InReasoning
	// AfterReasoning follows reasoning that the prompt has closed, which is how most families switch it off.
	AfterReasoning
	// InAnswer is inside a message that is being continued.
	InAnswer
)

func (s Start) String() string {
	return [...]string{"fresh", "before the header", "in reasoning", "after reasoning", "in answer"}[s]
}
