package simplify

import (
	"slices"
	"strings"

	"gasket/internal/codec/jsontree"
)

// node is never changed, so a schema that needs no rewriting is known by its address.
type node = *jsontree.Value

func text(s string) node { return jsontree.NewString("", s) }

func list(items ...node) node { return &jsontree.Value{Kind: jsontree.Array, Items: items} }

func with(object node, key string, value node) node {
	switch object.Get(key) {
	case value:
		return object
	case nil:
		return jsontree.NewObject(append(slices.Clip(object.Items), value.Named(key))...)
	}
	return replace(object, key, func(node) node { return value })
}

func without(object node, keys ...string) node {
	return jsontree.NewObject(slices.DeleteFunc(slices.Clone(object.Items), func(member node) bool { return slices.Contains(keys, member.Key) })...)
}

func only(object node, keys ...string) node {
	var members []node
	for _, key := range keys {
		if member := object.Get(key); member != nil {
			members = append(members, member)
		}
	}
	return jsontree.NewObject(members...)
}

func has(object node, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return object.Get(key) != nil })
}

// replace changes a member, if the object has it.
func replace(object node, key string, change func(node) node) node {
	member := object.Get(key)
	return mapItems(object, func(item node) node {
		if item == member {
			return change(item)
		}
		return item
	})
}

// mapItems changes each element or member.
func mapItems(parent node, change func(node) node) node {
	result := parent
	for i, item := range parent.Items {
		if changed := change(item); changed != item {
			if result == parent {
				result = &jsontree.Value{Kind: parent.Kind, Items: slices.Clone(parent.Items)}
			}
			result.Items[i] = changed.Named(item.Key)
		}
	}
	return result
}

// joinMembers returns one object with the members of all. join makes one value of several that share a key.
func joinMembers(objects []node, join func(key string, values []node) node) node {
	joined, values := jsontree.NewObject(), map[string][]node{}
	for _, object := range objects {
		for key, value := range object.Members {
			if values[key] = append(values[key], value); len(values[key]) == 1 {
				joined.Items = append(joined.Items, value)
			}
		}
	}
	return mapItems(joined, func(first node) node {
		if all := values[first.Key]; len(all) > 1 {
			return join(first.Key, all)
		}
		return first
	})
}

func joinTexts(values []node) node {
	return text(strings.TrimSpace(strings.Join(distinct(list(values...).Strings()), " ")))
}

// describe adds a sentence to the description.
func describe(s node, sentence string) node {
	return with(s, "description", joinTexts(append(only(s, "description").Items, text(sentence))))
}

func nullable(s node, allowsNull bool) node {
	if !allowsNull {
		return s
	}
	return with(s, "nullable", &jsontree.Value{Kind: jsontree.Boolean, Text: "true"})
}

func isNull(typeName string) bool { return typeName == "null" }

func typesOf(s node) []string {
	if kind := s.Get("type"); kind.Is(jsontree.String) {
		return []string{kind.Text}
	}
	return s.Get("type").Strings()
}

// typeList returns a value for the keyword type.
func typeList(names []string) node {
	if names = distinct(names); len(names) == 1 {
		return text(names[0])
	}
	return list(collect(names, text)...)
}

// hasShape reports whether a schema says what kind of value it takes.
func hasShape(s node) bool {
	return has(s, "type", "properties", "items", "enum", "const", "$ref", "anyOf", "oneOf", "allOf")
}

func collect[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func distinct(names []string) []string {
	return distinctBy(names, func(name string) string { return name })
}

func distinctValues(values []node) []node { return distinctBy(values, jsontree.Serde.Text) }

func distinctBy[T any](items []T, key func(T) string) (firsts []T) {
	seen := map[string]bool{}
	for _, item := range items {
		if k := key(item); !seen[k] {
			firsts, seen[k] = append(firsts, item), true
		}
	}
	return firsts
}
