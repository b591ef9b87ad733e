package schema

import "strings"

// Types is a set of JSON Schema's types. One that has Number has Integer too.
type Types uint8

// The types.
const (
	String Types = 1 << iota
	Integer
	Number
	Boolean
	Null
	Array
	Object

	// Any is all of them.
	Any = String | Integer | Number | Boolean | Null | Array | Object
)

// typeNames lists the standard names in the order of the bits.
var typeNames = []string{"string", "integer", "number", "boolean", "null", "array", "object"}

// Names returns the standard name of each type in the set.
func (t Types) Names() []string {
	var names []string
	for bit, name := range typeNames {
		if t&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// typeNamed also knows Gemini's capitals and Python's names, which clients send. An unknown name is Any.
func typeNamed(name string) Types {
	switch strings.ToLower(name) {
	case "string", "str":
		return String
	case "integer", "int":
		return Integer
	case "number", "float":
		return Number | Integer
	case "boolean", "bool":
		return Boolean
	case "null":
		return Null
	case "array", "list":
		return Array
	case "object", "dict":
		return Object
	}
	return Any
}
