package input

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

const sample = "host_a,host_b,time(µs)\n"

func read(file string) (string, error) {
	text, err := Text(iotest.OneByteReader(strings.NewReader(file)))
	if err != nil {
		return "", err
	}
	all, err := io.ReadAll(text)
	return string(all), err
}

func TestUTF16NeedsAByteOrderMark(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		for _, want := range []string{sample, "性能\n" + sample} {
			marked, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(want)
			if got, err := read(marked); got != want || err != nil {
				t.Errorf("%q: got %q, %v", marked, got, err)
			}
			if _, err := read(marked[2:]); !errors.Is(err, ErrUTF16) {
				t.Errorf("%q: got %v", marked[2:], err)
			}
		}
	}
}

func TestOtherFilesLoseOnlyTheirByteOrderMark(t *testing.T) {
	for _, file := range []string{"", "a", sample, "\ufeff" + sample, "caf\xe9", sample + strings.Repeat("\x00", 99) + sample} {
		if got, err := read(file); got != strings.TrimPrefix(file, "\ufeff") || err != nil {
			t.Errorf("%q: got %q, %v", file, got, err)
		}
	}
}

func TestEscapeKeepsNamesApart(t *testing.T) {
	name := rapid.SliceOfN(rapid.SampledFrom([]byte("n1\xc3\xa9\xe8\xe9\xef\xbf\xbd")), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := name.Draw(t, "a"), name.Draw(t, "b")
		if !utf8.Valid(Escape(a)) || bytes.Equal(Escape(a), Escape(b)) != bytes.Equal(a, b) {
			t.Fatalf("%q gives %q, and %q gives %q", a, Escape(a), b, Escape(b))
		}
	})
}
