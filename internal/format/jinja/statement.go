package jinja

import "slices"

type statement struct {
	action
	line int
}

type action interface{ do(r *run) flow }

// flow says where to go after a statement. As an action, it is break or continue.
type flow uint8

const (
	onward flow = iota
	continueLoop
	breakLoop
)

func (f flow) do(*run) flow { return f }

func (r *run) block(body []statement) flow {
	for i := range body {
		if !r.spend(1) {
			return breakLoop
		}
		r.line = body[i].line
		if next := body[i].do(r); next != onward {
			return next
		}
	}
	return onward
}

type printAction struct{ value expression }

func (a *printAction) do(r *run) flow {
	r.write(r.str(a.value.eval(r)))
	return onward
}

type ifAction struct {
	branches  []branch
	otherwise []statement
}

type branch struct {
	line      int
	condition expression
	body      []statement
}

func (a *ifAction) do(r *run) flow {
	for i := range a.branches {
		b := &a.branches[i]
		if r.line = b.line; Truth(b.condition.eval(r)) {
			return r.block(b.body)
		}
	}
	return r.block(a.otherwise)
}

// target is a variable, or the parts that a value is unpacked into.
type target struct {
	id    int
	parts []target
}

func (t target) assign(r *run, value Value) {
	if t.parts == nil {
		r.bind(t.id, value)
		return
	}
	items := r.items(value)
	if len(items) != len(t.parts) {
		r.fail("cannot unpack %d values into %d", len(items), len(t.parts))
		return
	}
	for i, part := range t.parts {
		part.assign(r, items[i])
	}
}

type setAction struct {
	target target
	value  expression
}

func (a *setAction) do(r *run) flow {
	a.target.assign(r, a.value.eval(r))
	return onward
}

type setFieldAction struct {
	space *variable
	field Value
	value expression
}

func (a *setFieldAction) do(r *run) flow {
	if space, ok := a.space.eval(r).(*namespace); ok {
		space.fields.Set(a.field, a.value.eval(r))
	} else {
		r.fail("%q is not a namespace", a.space.absent.name)
	}
	return onward
}

type forAction struct {
	target          target
	loopID          int
	over, filter    expression
	body, otherwise []statement
	// idle, if set, is true once no further round can do anything.
	idle expression
}

// findIdleGuard recognises a flag that stands in for break:
//
//	{% for j in range(i, n) %}{% if not ns.found %}...{% endif %}{% endfor %}
//
// Gemma runs such a loop for each message, which would take quadratic time.
func (a *forAction) findIdleGuard() {
	if len(a.body) != 1 || a.target.parts != nil {
		return
	}
	guard, ok := a.body[0].action.(*ifAction)
	if !ok || !a.isFlag(guard.branches[0].condition) {
		return
	}
	if first := guard.branches[0]; len(first.body) == 0 {
		a.idle = first.condition
	} else if len(guard.branches) == 1 && len(guard.otherwise) == 0 {
		a.idle = &negation{first.condition}
	}
}

// isFlag reports whether e has no effects, and does not depend on the round.
func (a *forAction) isFlag(e expression) bool {
	switch e := e.(type) {
	case *negation:
		return a.isFlag(e.operand)
	case *attribute:
		return a.isFlag(e.subject)
	case *variable:
		return e.id != a.target.id && e.id != a.loopID
	}
	return false
}

func (a *forAction) do(r *run) flow {
	state := &loop{sequence: r.sequence(a.over.eval(r))}
	outer := r.openScope()
	if a.filter != nil {
		state.sequence = a.filtered(r, state.sequence)
	}
	for ; state.index < state.count && r.spend(1); state.index++ {
		r.locals = append(r.locals[:r.scope], binding{a.loopID, state})
		if a.idle != nil && Truth(a.idle.eval(r)) {
			break
		}
		a.target.assign(r, state.at(state.index))
		if r.block(a.body) == breakLoop {
			break
		}
	}
	next := onward
	if state.count == 0 {
		r.locals = r.locals[:r.scope]
		next = r.block(a.otherwise)
	}
	r.closeScope(outer)
	return next
}

func (a *forAction) filtered(r *run, all sequence) (kept sequence) {
	for i := 0; i < all.count && r.spend(1); i++ {
		item := all.at(i)
		if a.target.assign(r, item); Truth(a.filter.eval(r)) {
			kept.items = append(kept.items, item)
			kept.count++
		}
	}
	return kept
}

// loop is the variable of that name.
type loop struct {
	sequence
	index int
}

func (*loop) typeName() string { return "loop" }

func (l *loop) field(name string) Value {
	switch name {
	case "index0":
		return Int(l.index)
	case "index":
		return Int(l.index + 1)
	case "first":
		return Bool(l.index == 0)
	case "last":
		return Bool(l.index == l.count-1)
	case "length":
		return Int(l.count)
	case "revindex":
		return Int(l.count - l.index)
	case "revindex0":
		return Int(l.count - l.index - 1)
	case "previtem":
		if l.index > 0 {
			return l.at(l.index - 1)
		}
	case "nextitem":
		if l.index+1 < l.count {
			return l.at(l.index + 1)
		}
	}
	return nil
}

type macroAction struct {
	name       string
	id         int
	parameters []parameter
	body       []statement
}

type parameter struct {
	name     string
	id       int
	fallback expression
}

type macro struct {
	*macroAction
	// enclosing holds the local variables around the definition.
	enclosing []binding
}

func (*macro) typeName() string { return "macro" }

func (a *macroAction) do(r *run) flow {
	m := &macro{macroAction: a}
	r.bind(a.id, m)
	m.enclosing = slices.Clone(r.locals[r.frame:])
	return onward
}

func (m *macro) call(r *run, args arguments) Value {
	defer r.ascend()
	if !r.descend() {
		return missing
	}
	outer, frame, line := r.openScope(), r.frame, r.line
	r.frame = len(r.locals)
	r.locals = append(r.locals, m.enclosing...)
	unused := len(args.values)
	for i, param := range m.parameters {
		value := args.get(i, param.name)
		if value == nil {
			value = param.fallback.eval(r)
		} else {
			unused--
		}
		r.bind(param.id, value)
	}
	if unused > 0 {
		r.fail("the macro %q does not take these arguments", m.name)
	}
	result := r.capture(m.body)
	r.closeScope(outer)
	r.frame, r.line = frame, line
	return result
}
