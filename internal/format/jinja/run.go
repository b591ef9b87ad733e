package jinja

import (
	"fmt"
	"slices"
)

// bytesPerStep is about what a scan of text covers in the time of one statement.
const bytesPerStep = 128

// run is the state of one Render. It keeps the first error, and from then on spend refuses all work.
type run struct {
	limits Limits
	steps  int
	depth  int
	line   int
	err    error

	globals []Value
	// locals is a stack. The running macro sees it from frame on, and the innermost scope begins at scope.
	locals       []binding
	frame, scope int
	// scopes is 0 at the top level, where set makes a global.
	scopes int
	// operands holds the arguments of the calls in progress.
	operands []Value
	// scratch is the buffer that printers share.
	scratch []byte

	out     []*text
	outSize int
}

type binding struct {
	id    int
	value Value
}

func (r *run) stop(err error) {
	if r.err == nil {
		r.err = err
	}
	r.steps = -1
}

// fail returns a value, so that an expression can end with it.
func (r *run) fail(format string, args ...any) Value {
	if r.err == nil {
		r.stop(&Error{r.line, fmt.Sprintf(format, args...)})
	}
	return missing
}

// refuse fails for values that an operation cannot take, blaming an undefined one first.
func (r *run) refuse(operation string, values ...Value) Value {
	types := ""
	for i, v := range values {
		if u, ok := v.(*undefined); ok && u.name != "" {
			return r.fail("%q is undefined", u.name)
		}
		if i > 0 {
			types += " and "
		}
		types += v.typeName()
	}
	return r.fail("cannot apply %s to %s", operation, types)
}

func (r *run) spend(steps int) bool {
	r.steps -= steps
	if r.steps < 0 {
		r.exhausted()
	}
	return r.steps >= 0
}

func (r *run) exhausted() {
	if r.err == nil {
		r.stop(&LimitError{"steps", r.limits.Steps})
	}
}

func (r *run) fits(size int) bool {
	if size > r.limits.Output {
		r.stop(&LimitError{"bytes of output", r.limits.Output})
	}
	return r.err == nil
}

// descend guards every recursion, since a stack overflow cannot be recovered. Call ascend afterwards in any case.
func (r *run) descend() bool {
	if r.depth++; r.depth > r.limits.Depth {
		r.stop(tooDeep(r.limits.Depth))
	}
	return r.spend(1)
}

func (r *run) ascend() { r.depth-- }

func (r *run) lookup(id int) Value {
	for i := len(r.locals) - 1; i >= r.frame; i-- {
		if r.locals[i].id == id {
			return r.locals[i].value
		}
	}
	return r.globals[id]
}

func (r *run) bind(id int, value Value) {
	if r.scopes == 0 {
		r.globals[id] = value
		return
	}
	for i := r.scope; i < len(r.locals); i++ {
		if r.locals[i].id == id {
			r.locals[i].value = value
			return
		}
	}
	r.locals = append(r.locals, binding{id, value})
}

func (r *run) openScope() (outer int) {
	outer, r.scope = r.scope, len(r.locals)
	r.scopes++
	return outer
}

func (r *run) closeScope(outer int) {
	r.locals, r.scope = r.locals[:r.scope], outer
	r.scopes--
}

func (r *run) write(t *text) {
	if size := t.size(); size > 0 && r.fits(r.outSize+size) {
		r.out = append(r.out, t)
		r.outSize += size
	}
}

// capture returns what body writes, in place of writing it.
func (r *run) capture(body []statement) *text {
	start, before := len(r.out), r.outSize
	r.block(body)
	written, size := r.out[start:], r.outSize-before
	r.out, r.outSize = r.out[:start], before
	if len(written) == 1 && !written[0].markup {
		return written[0]
	}
	return r.finish(rope{slices.Clone(written), size})
}

// arguments are those of one call. The last len(names) values were given by name.
// They are valid until the call returns.
type arguments struct {
	values []Value
	names  []string
}

func (a arguments) positional() []Value { return a.values[:len(a.values)-len(a.names)] }

func (a arguments) named(name string) Value {
	if i := slices.Index(a.names, name); i >= 0 {
		return a.values[len(a.positional())+i]
	}
	return nil
}

// get returns the argument at that place or of that name, or nil.
func (a arguments) get(i int, name string) Value {
	if positional := a.positional(); i < len(positional) {
		return positional[i]
	}
	return a.named(name)
}

func (a arguments) or(i int, name string, fallback Value) Value {
	if v := a.get(i, name); v != nil {
		return v
	}
	return fallback
}

// from leaves out the first n positional arguments.
func (a arguments) from(n int) arguments {
	return arguments{a.values[min(n, len(a.positional())):], a.names}
}

func (r *run) required(a arguments, i int, name string) Value {
	if v := a.get(i, name); v != nil {
		return v
	}
	return r.fail("the argument %q is missing", name)
}

func (r *run) wantText(v Value) *text {
	t, ok := v.(*text)
	if !ok {
		r.refuse("a string operation", v)
		return emptyText
	}
	return t
}

func (r *run) wantInt(v Value) int {
	n, ok := asInt(v)
	if !ok {
		r.refuse("an integer operation", v)
	}
	return int(n)
}
