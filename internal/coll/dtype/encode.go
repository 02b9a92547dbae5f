package dtype

import (
	"encoding/binary"
	"math"
)

// Put stores v as the first element of dst. An integer is truncated and a float rounded to
// nearest even. v must be finite and within the range of t.
func (t Type) Put(dst []byte, v float64) {
	var bits uint64
	switch {
	case t == Float64:
		bits = math.Float64bits(v)
	case t == Float32:
		bits = uint64(math.Float32bits(float32(v)))
	case t.Float():
		bits = t.narrow(v)
	case t.Unsigned():
		bits = uint64(v)
	default:
		bits = uint64(int64(v))
	}
	t.putBits(dst, bits)
}

// Round is Put for any v, in a floating-point type narrower than float32. As on a GPU, a value beyond
// the range becomes infinite, or in fp8 the largest.
func (t Type) Round(dst []byte, v float64) {
	nan := t.SignBit() - 1
	overflow := nan &^ (1<<(t.Precision()-1) - 1) // infinity
	switch t {
	case Float8e4m3:
		overflow = nan - 1
	case Float8e5m2:
		overflow--
	}
	bits := nan
	if !math.IsNaN(v) {
		bits = min(t.narrow(min(math.Abs(v), math.MaxFloat64)), overflow)
	}
	if math.Signbit(v) {
		bits |= t.SignBit()
	}
	t.putBits(dst, bits)
}

func (t Type) putBits(dst []byte, bits uint64) {
	var wide [8]byte
	binary.LittleEndian.PutUint64(wide[:], bits)
	copy(dst[:t.Size()], wide[:])
}

// Bits returns the first element of src as it is stored.
func (t Type) Bits(src []byte) uint64 {
	var wide [8]byte
	copy(wide[:], src[:t.Size()])
	return binary.LittleEndian.Uint64(wide[:])
}

// Value returns the first element of src as a number.
func (t Type) Value(src []byte) float64 {
	bits := t.Bits(src)
	switch {
	case t.Float():
		return t.widen(bits)
	case t.Unsigned():
		return float64(bits)
	default:
		unused := 64 - 8*t.Size()
		return float64(int64(bits<<unused) >> unused)
	}
}

// SignBit returns the mask of the sign in Bits.
func (t Type) SignBit() uint64 { return 1 << (8*t.Size() - 1) }

// SmallestNormal returns the least value that a floating-point type holds at full precision.
func (t Type) SmallestNormal() float64 { return math.Ldexp(1, t.minExponent()) }

func (t Type) minExponent() int { return 2 - 1<<(types[t].exponent-1) }

func (t Type) narrow(v float64) uint64 {
	fractionBits := t.Precision() - 1
	exponent := max(math.Ilogb(v), t.minExponent())
	units := math.RoundToEven(math.Ldexp(math.Abs(v), fractionBits-exponent))
	// The implicit leading one, and any carry from rounding, spill into the exponent field.
	bits := uint64(exponent-t.minExponent())<<fractionBits + uint64(units)
	if math.Signbit(v) {
		bits |= t.SignBit()
	}
	return bits
}

func (t Type) widen(bits uint64) float64 {
	fractionBits := t.Precision() - 1
	magnitude := bits &^ t.SignBit()
	field, fraction := int(magnitude>>fractionBits), magnitude&(1<<fractionBits-1)
	// e4m3 has no infinity: it spends its top exponent on numbers, except one NaN.
	special := field == 1<<types[t].exponent-1 && (t != Float8e4m3 || magnitude == 0x7f)
	var v float64
	switch {
	case special && fraction != 0:
		return math.NaN()
	case special:
		v = math.Inf(1)
	case field == 0:
		v = math.Ldexp(float64(fraction), t.minExponent()-fractionBits)
	default:
		v = math.Ldexp(float64(fraction|1<<fractionBits), t.minExponent()+field-1-fractionBits)
	}
	if magnitude != bits {
		return -v
	}
	return v
}
