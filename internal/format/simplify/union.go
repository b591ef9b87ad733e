package simplify

import (
	"slices"

	"gasket/internal/codec/jsontree"
)

// unionOf returns the alternatives of a schema, and the keyword that holds them.
func unionOf(s node) (keyword string, alternatives []node) {
	for _, keyword := range []string{"oneOf", "anyOf"} {
		if alternatives := s.Get(keyword).Elements(); len(alternatives) > 0 {
			return keyword, alternatives
		}
	}
	return "", nil
}

// splitTypes makes alternatives of a list of types, which hides the properties and items that go with them.
func splitTypes(s node) node {
	if keyword, _ := unionOf(s); keyword != "" || !s.Get("type").Is(jsontree.Array) ||
		!has(s, "properties", "items", "prefixItems") && !hasShape(s.Get("additionalProperties")) {
		return s
	}
	parts := map[string][]string{"object": {"properties", "required", "additionalProperties"}, "array": {"items", "prefixItems"}}
	alternatives := collect(distinct(typesOf(s)), func(name string) node { return with(only(s, parts[name]...), "type", text(name)) })
	return with(without(s, slices.Concat(parts["object"], parts["array"], []string{"type"})...), "anyOf", list(alternatives...))
}

// rewriteUnion rewrites whole, which is base and its alternatives.
func (f *Form) rewriteUnion(base, whole node, alternatives []node, at place) node {
	if !slices.ContainsFunc(alternatives, hasShape) && hasShape(base) {
		return f.rewrite(base, at) // They only constrain it, as in "one of these properties is required".
	}
	keyword, _ := unionOf(whole)
	others := slices.DeleteFunc(slices.Clone(alternatives), func(s node) bool { return slices.Equal(typesOf(s), []string{"null"}) })
	allowsNull := len(others) < len(alternatives)
	shown := f.union != "" && (at != atRoot || f.rootUnion) && !has(base, "properties", "items", "enum")
	switch {
	case len(others) == 1 && (!shown || f.nullable && keyword != f.union):
		return f.rewrite(nullable(merge(flatten(others[0]), base), allowsNull), at)
	case shown:
		rewritten := mapItems(whole.Get(keyword), func(s node) node {
			if kind := base.Get("type"); kind.Is(jsontree.String) && s.Is(jsontree.Object) && s.Get("type") == nil {
				s = with(s, "type", kind)
			}
			return f.rewriteMember(s)
		})
		if keyword == f.union {
			return with(whole, keyword, rewritten)
		}
		return with(base, f.union, rewritten)
	}
	others = leaves(others)
	objects := objectsAmong(others)
	if len(objects) > 0 && (at == atRoot || len(objects) == len(others)) {
		return f.rewrite(nullable(merge(joinObjects(objects, others), base), allowsNull), at)
	}
	joined, exact := joinValues(others)
	if !exact {
		base = noting(base, only(whole, keyword))
	}
	return f.rewrite(nullable(merge(joined, base), allowsNull), at)
}

// leaves returns the alternatives with those of their own in their place.
func leaves(alternatives []node) (all []node) {
	for _, s := range alternatives {
		s = splitTypes(flatten(s))
		if _, inner := unionOf(s); len(inner) > 0 && !has(s, "properties") {
			all = append(all, leaves(inner)...)
		} else {
			all = append(all, typed(collapse(s)))
		}
	}
	return all
}

// joinObjects returns one object with the properties of all, which requires what every alternative does.
func joinObjects(objects, alternatives []node) node {
	properties := collect(objects, func(s node) node { return s.Get("properties") })
	votes := map[string]int{}
	for _, s := range alternatives {
		for _, name := range distinct(s.Get("required").Strings()) {
			votes[name]++
		}
	}
	required := slices.DeleteFunc(distinct(objects[0].Get("required").Strings()), func(name string) bool { return votes[name] < len(alternatives) })
	return jsontree.NewObject(jsontree.NewString("type", "object"),
		joinProperties("anyOf", properties...).Named("properties"), list(collect(required, text)...).Named("required"))
}

// joinValues returns one schema with the types of all, and their enums if each has one.
// It is exact if the alternatives have no other shape, and no description that goes with a value.
func joinValues(alternatives []node) (joined node, exact bool) {
	var types []string
	var values []node
	enums, exact := 0, true
	for _, s := range alternatives {
		if types = append(types, typesOf(s)...); s.Get("enum") != nil {
			values, enums = append(values, s.Get("enum").Elements()...), enums+1
		}
		exact = exact && !has(s, "description", "properties", "items", "prefixItems", "additionalProperties", "$ref")
	}
	if joined = jsontree.NewObject(); len(types) > 0 {
		joined = with(joined, "type", typeList(types))
	}
	if enums > 0 && enums == len(alternatives) {
		return with(joined, "enum", list(distinctValues(values)...)), exact
	}
	return joined, exact && enums == 0
}

// flatten merges the parts of an allOf into the schema, and makes an enum of a const.
func flatten(s node) node {
	if !s.Is(jsontree.Object) {
		return jsontree.NewObject()
	}
	if s = wellFormed(s); has(s, "const") {
		s = with(without(s, "const"), "enum", list(s.Get("const")))
	}
	if !has(s, "allOf") && (!has(s, "anyOf") || !has(s, "oneOf")) {
		return s
	}
	parts := append(collect(s.Get("allOf").Elements(), flatten), only(s, "oneOf"), without(s, "allOf", "oneOf"))
	// No format shows two sets of alternatives that both hold.
	if unions := slices.DeleteFunc(slices.Clone(parts), func(part node) bool { return !has(part, "anyOf", "oneOf") }); len(unions) > 1 {
		parts = collect(parts, collapse)
	}
	return merge(parts...)
}

// collapse gives a schema the properties of its alternatives in their place, if they have any.
func collapse(s node) node {
	_, alternatives := unionOf(s)
	alternatives = leaves(alternatives)
	if objects := objectsAmong(alternatives); len(objects) > 0 {
		return merge(joinObjects(objects, alternatives), without(s, "anyOf", "oneOf"))
	}
	return s
}

func objectsAmong(alternatives []node) []node {
	return slices.DeleteFunc(slices.Clone(alternatives), func(s node) bool { return !has(s, "properties") })
}

// merge returns a schema that says what all the parts say. Where only one can speak, the last does.
func merge(parts ...node) node {
	return joinMembers(parts, func(keyword string, values []node) node {
		switch keyword {
		case "properties":
			return joinProperties("allOf", values...)
		case "items":
			return joinSchemas("allOf", values)
		case "required", "allOf":
			return list(distinctValues(slices.Concat(collect(values, node.Elements)...))...)
		case "description":
			return joinTexts(values)
		}
		return values[len(values)-1]
	})
}

// joinProperties joins the schemas of each name under the keyword.
func joinProperties(keyword string, properties ...node) node {
	return joinMembers(properties, func(_ string, schemas []node) node { return joinSchemas(keyword, schemas) })
}

func joinSchemas(keyword string, schemas []node) node {
	if schemas = distinctValues(schemas); len(schemas) == 1 {
		return schemas[0]
	}
	return jsontree.NewObject(list(schemas...).Named(keyword))
}
