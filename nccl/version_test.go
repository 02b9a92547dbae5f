package nccl

import (
	"fmt"
	"os"
	"regexp"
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
		if got := fmt.Sprint(version.Supports(dtype.Float8e5m2, dtype.Sum)); got != want {
			t.Errorf("%s: %s", version, got)
		}
	}
}

// The GPU backend passes these to NCCL by number.
func TestTypesAndOpsAreNumberedAsInTheBinding(t *testing.T) {
	header, err := os.ReadFile("binding.h")
	if err != nil {
		t.Fatal(err)
	}
	hasEntry := func(value fmt.Stringer) {
		if !regexp.MustCompile(fmt.Sprintf(`(?i)X\(NCCL_%s, \w+, %[1]d\)`, value)).Match(header) {
			t.Errorf("binding.h does not give %s the number %[1]d", value)
		}
	}
	for _, each := range dtype.Types() {
		hasEntry(each)
	}
	for _, each := range dtype.Ops() {
		hasEntry(each)
	}
}
