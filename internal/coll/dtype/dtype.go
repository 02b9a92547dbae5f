// Package dtype describes the twelve element types and five reductions that NCCL knows.
package dtype

import (
	"fmt"
	"slices"
	"strings"

	"gocomm/internal/words"
)

// Type is an element type. The values are NCCL's.
type Type int

// The element types.
const (
	Int8 Type = iota
	Uint8
	Int32
	Uint32
	Int64
	Uint64
	Float16
	Float32
	Float64
	Bfloat16
	Float8e4m3
	Float8e5m2
)

type description struct {
	name     string
	size     int64
	unsigned bool
	exponent int // bits; 0 for an integer
	aliases  []string
}

var types = [...]description{
	Int8:       {name: "int8", size: 1, aliases: []string{"char"}},
	Uint8:      {name: "uint8", size: 1, unsigned: true},
	Int32:      {name: "int32", size: 4, aliases: []string{"int"}},
	Uint32:     {name: "uint32", size: 4, unsigned: true},
	Int64:      {name: "int64", size: 8, aliases: []string{"long"}},
	Uint64:     {name: "uint64", size: 8, unsigned: true},
	Float16:    {name: "float16", size: 2, exponent: 5, aliases: []string{"half", "fp16"}},
	Float32:    {name: "float32", size: 4, exponent: 8, aliases: []string{"float", "fp32"}},
	Float64:    {name: "float64", size: 8, exponent: 11, aliases: []string{"double", "fp64"}},
	Bfloat16:   {name: "bfloat16", size: 2, exponent: 8, aliases: []string{"bf16"}},
	Float8e4m3: {name: "float8e4m3", size: 1, exponent: 4, aliases: []string{"f8e4m3", "fp8e4m3", "float8e4m3fn"}},
	Float8e5m2: {name: "float8e5m2", size: 1, exponent: 5, aliases: []string{"f8e5m2", "fp8e5m2"}},
}

// Types returns every type.
func Types() []Type {
	all := make([]Type, len(types))
	for i := range all {
		all[i] = Type(i)
	}
	return all
}

// Parse finds a type by its NCCL, nccl-tests or PyTorch name.
func Parse(name string) (Type, error) {
	folded := strings.TrimPrefix(strings.TrimPrefix(words.Fold(name), "torch."), "nccl")
	var names []string
	for t, d := range types {
		if folded == d.name || slices.Contains(d.aliases, folded) {
			return Type(t), nil
		}
		names = append(names, d.name)
	}
	return 0, fmt.Errorf("unknown type %q%s; the types are %s", name, words.Hint(name, names), strings.Join(names, ", "))
}

// Valid reports whether t is one of the types. The other methods need it to be.
func (t Type) Valid() bool { return t >= 0 && int(t) < len(types) }

func (t Type) String() string {
	if !t.Valid() {
		return fmt.Sprintf("type(%d)", int(t))
	}
	return types[t].name
}

// Size returns the bytes in one element.
func (t Type) Size() int64 { return types[t].size }

// Float reports whether t is a floating-point type.
func (t Type) Float() bool { return types[t].exponent > 0 }

// Unsigned reports whether t has no negative values.
func (t Type) Unsigned() bool { return types[t].unsigned }

// Precision returns the significant bits of a value: whole numbers below 2^Precision are exact.
func (t Type) Precision() int {
	bits := int(t.Size() * 8)
	if !t.Float() && !t.Unsigned() {
		return bits - 1
	}
	return bits - types[t].exponent
}
