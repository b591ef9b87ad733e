package jinja

import (
	"errors"

	"gasket/internal/codec/jsontree"
)

// FromJSON is Python's json.loads for a request's JSON: every string and key is untrusted.
// Nesting beyond maxDepth gives a *LimitError.
func FromJSON(source string, maxDepth int) (Value, error) {
	tree, err := jsontree.ParseDepth(source, maxDepth)
	if errors.Is(err, jsontree.ErrTooDeep) {
		return nil, tooDeep(maxDepth)
	} else if err != nil {
		return nil, err
	}
	return fromTree(tree), nil
}

func fromTree(v *jsontree.Value) Value {
	switch v.Kind {
	case jsontree.String:
		return Untrusted(v.Text)
	case jsontree.Number:
		return parseNumber(v.Text)
	case jsontree.Boolean:
		return Bool(v.IsTrue())
	case jsontree.Array:
		items := make([]Value, len(v.Items))
		for i, item := range v.Items {
			items[i] = fromTree(item)
		}
		return NewList(items...)
	case jsontree.Object:
		dict := NewDict(len(v.Items))
		for _, member := range v.Items {
			dict.Set(Untrusted(member.Key), fromTree(member))
		}
		return dict
	}
	return None
}
