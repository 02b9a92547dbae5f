package nccl

import (
	"fmt"
	"slices"
	"testing"

	"gocomm/internal/coll/dtype"
)

func TestVersionCodes(t *testing.T) {
	for code, want := range map[int]string{2708: "2.7.8", 2804: "2.8.4", 20906: "2.9.6", 22809: "2.28.9", 30000: "3.0.0"} {
		if got := decodeVersion(code).String(); got != want {
			t.Errorf("%d is %s, want %s", code, got, want)
		}
	}
}

func TestSupports(t *testing.T) {
	for version, want := range map[Version]string{{2, 23, 4}: "fp8 needs NCCL 2.24, found 2.23", {2, 24, 0}: "<nil>", {3, 0, 0}: "<nil>"} {
		if got := fmt.Sprint(version.Supports(Float8e5m2, Sum)); got != want {
			t.Errorf("%s: %s", version, got)
		}
	}
}

// The GPU backend converts between these by number.
func TestTheModulesEnumerationsAreNumberedAsNCCLs(t *testing.T) {
	if !slices.Equal([]Type{Int8, Uint8, Int32, Uint32, Int64, Uint64, Float16, Float32, Float64, Bfloat16, Float8e4m3, Float8e5m2},
		convert[Type](dtype.Int8, dtype.Uint8, dtype.Int32, dtype.Uint32, dtype.Int64, dtype.Uint64,
			dtype.Float16, dtype.Float32, dtype.Float64, dtype.Bfloat16, dtype.Float8e4m3, dtype.Float8e5m2)) {
		t.Error("the types differ")
	}
	if !slices.Equal([]Op{Sum, Prod, Max, Min, Avg}, convert[Op](dtype.Sum, dtype.Prod, dtype.Max, dtype.Min, dtype.Avg)) {
		t.Error("the ops differ")
	}
}

func convert[To, From ~int](values ...From) (converted []To) {
	for _, value := range values {
		converted = append(converted, To(value))
	}
	return converted
}
