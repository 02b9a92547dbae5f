package dtype

import (
	"math"
	"strings"
	"testing"

	"github.com/x448/float16"
	"pgregory.net/rapid"
)

func TestEveryLibrarysNames(t *testing.T) {
	for library, names := range map[string]string{
		"NCCL": "ncclChar ncclUint8 ncclInt ncclUint32 ncclInt64 ncclUint64 ncclHalf ncclFloat32 ncclDouble " +
			"ncclBfloat16 ncclFloat8e4m3 ncclFloat8e5m2",
		"nccl-tests": "int8 uint8 int32 uint32 int64 uint64 half float double bfloat16 f8e4m3 f8e5m2",
		"PyTorch": "torch.int8 torch.uint8 torch.int torch.uint32 torch.long torch.uint64 torch.float16 torch.float " +
			"torch.float64 torch.bfloat16 torch.float8_e4m3fn float8_e5m2",
	} {
		for want, name := range strings.Fields(names) {
			if got, err := Parse(name); got != Types()[want] || err != nil {
				t.Errorf("%s's %s: got %v, %v", library, name, got, err)
			}
		}
	}
	for _, name := range []string{"", "int16", "float8", "float8_e4m3fnuz"} {
		if got, err := Parse(name); err == nil {
			t.Errorf("%q gave %v", name, got)
		}
	}
	for name, want := range map[string]Op{"sum": Sum, "PRODUCT": Prod, "ncclMin": Min, "max": Max, "Avg": Avg} {
		if got, err := ParseOp(name); got != want || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestKnownEncodings(t *testing.T) {
	for _, c := range []struct {
		Type
		value float64
		bits  uint64
	}{
		{Int8, -128, 0x80}, {Uint8, 255, 0xff}, {Int32, -2, 0xfffffffe}, {Uint64, 1 << 63, 1 << 63}, {Int64, -1, math.MaxUint64},
		{Float32, -1.5, 0xbfc00000}, {Float64, 1, 0x3ff << 52}, {Bfloat16, 3.140625, 0x4049}, {Float16, 65504, 0x7bff},
		{Float8e4m3, 448, 0x7e}, {Float8e4m3, 1.0 / 512, 1}, {Float8e5m2, -57344, 0xfb}, {Float8e5m2, 0, 0},
	} {
		element := make([]byte, c.Size())
		if c.Put(element, c.value); c.Bits(element) != c.bits || c.Value(element) != c.value {
			t.Errorf("%s %v: bits %#x, value %v", c.Type, c.value, c.Bits(element), c.Value(element))
		}
	}
	if !math.IsNaN(Float8e4m3.Value([]byte{0x7f})) || !math.IsInf(Float8e5m2.Value([]byte{0xfc}), -1) {
		t.Error("fp8's special values are misread")
	}
}

func TestFloat16RoundsAsAnotherLibraryDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Thirteen bits make ties, and values just beside them, common.
		value := math.Ldexp(float64(rapid.IntRange(-8188, 8188).Draw(t, "digits")), rapid.IntRange(-40, 3).Draw(t, "exponent"))
		element, want := make([]byte, 2), float16.Fromfloat32(float32(value))
		if Float16.Put(element, value); Float16.Bits(element) != uint64(want) || Float16.Value(element) != float64(want.Float32()) {
			t.Fatalf("%v became %#x, want %#x", value, element, uint16(want))
		}
	})
}

func TestRoundTakesAnyValue(t *testing.T) {
	element := make([]byte, 2)
	rapid.Check(t, func(t *rapid.T) {
		value := math.Float32frombits(rapid.Uint32().Draw(t, "bits")<<12 | rapid.Uint32Range(0, 1).Draw(t, "last bit"))
		Float16.Round(element, float64(value))
		if got, want := float16.Frombits(uint16(Float16.Bits(element))), float16.Fromfloat32(value); got != want && (!got.IsNaN() || !want.IsNaN()) {
			t.Fatalf("%v became %v, want %v", value, got, want)
		}
	})
	inf := math.Inf(1)
	for _, c := range []struct {
		Type
		value, want float64
	}{
		{Float16, 65519, 65504}, {Float16, -65520, -inf}, {Bfloat16, math.MaxFloat32, inf}, {Bfloat16, 257, 256},
		{Float8e4m3, 465, 448}, {Float8e4m3, -inf, -448}, {Float8e5m2, 1e9, 57344}, {Float8e5m2, 1e-9, 0},
	} {
		if c.Round(element, c.value); c.Value(element) != c.want {
			t.Errorf("%v became %v in %s, want %v", c.value, c.Value(element), c.Type, c.want)
		}
		if c.Round(element, math.NaN()); !math.IsNaN(c.Value(element)) {
			t.Errorf("NaN became %v in %s", c.Value(element), c.Type)
		}
	}
}
