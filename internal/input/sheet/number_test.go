package sheet

import (
	"errors"
	"testing"
)

func TestSizes(t *testing.T) {
	for want, cells := range map[int64][]string{
		0:         {"0", "0.00E+00", "0K"},
		1024:      {"1,024", "1 024", "+1024", "1024.000", "1024,0", "1,024.00", "1.024,00", "1024 B", "1kb", "10240e-1"},
		1536:      {"1.5K", "1,5 KiB"},
		1_000_000: {"1e6", "1.000000E+06", "1_000_000"},
		10 << 20:  {"1.048576E+07"},
		32 << 20: {
			"32M", "3.3554432E+07", "3,3554432e7", "3.355443200E+07", "33,554,432", "33.554.432", "33'554'432",
			"33\u202f554\u202f432", "3,35,54,432", "32 768K",
		},
		MaxNumber: {"1125899906842624", "1024T"},
	} {
		for _, cell := range cells {
			for _, decimalComma := range []bool{false, true} {
				if got, err := parseNumber(cell, byteUnit, decimalComma); got != want || err != nil {
					t.Errorf("%q: got %d, %v; want %d", cell, got, err, want)
				}
			}
		}
	}
}

func TestBadSizes(t *testing.T) {
	for want, cells := range map[error][]string{
		errAmbiguous: {"1.024", "1.000", "512.000 B", "1,000", "1,024K", "1.024K"},
		errRounded:   {"3.36E+07", "3.355443e+07", "1.07374E+12", "1.00E+06"},
		errNotSize:   {"-8", "1.5", "1,02", "10,24,0", "1,024.024,0", "8 8", "0x10", "K", "8X", "NaN", "1e9999", "8\n8"},
		errNotNumber: {"1.5e0", "1e-999"},
		errTooLarge:  {"1125899906842625", "1025T", "1e999", "99999999999999999999"},
	} {
		for _, cell := range cells {
			if got, err := parseNumber(cell, byteUnit, true); !errors.Is(err, want) {
				t.Errorf("%q: got %d, %v; want %v", cell, got, err, want)
			}
		}
	}
}

func TestUnitsFitTheColumn(t *testing.T) {
	for cell, allowed := range map[string]units{"1K": noUnit, "1KB": multipleUnit, "8B": multipleUnit} {
		if got, err := parseNumber(cell, allowed, false); err == nil {
			t.Errorf("%q: got %d", cell, got)
		}
	}
}
