package dialect

// Plain is for a model with no markup: all that it writes is the answer.
var Plain = &Dialect{Name: "plain"}
