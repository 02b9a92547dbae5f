// Package input opens a user's file, and turns its bytes into text. Only Read's errors name the file.
package input

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	bufferBytes = 64 << 10
	startBytes  = 512
)

// ErrUTF16 is the error for UTF-16 that does not say what it is.
var ErrUTF16 = errors.New("every other byte is zero, as in UTF-16 with no byte-order mark; " +
	"save the file as UTF-8, or convert it with iconv -f UTF-16LE -t UTF-8 (or -f UTF-16BE)")

// One zero or a run of them is not enough: a crash leaves those in a log that can still be read.
var everyOtherByteZero = regexp.MustCompile(`([\t\n\r -~]\x00){8}`)

// Text returns a file as UTF-8 if it has a byte-order mark, and otherwise unchanged: what gocomm
// interprets is ASCII. A reader that keeps names from the text passes them through Escape.
func Text(r io.Reader) (*bufio.Reader, error) {
	text, start, err := peek(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	if everyOtherByteZero.Match(start) {
		return nil, ErrUTF16
	}
	return text, nil
}

// peek returns the start of r without using it up.
func peek(r io.Reader) (whole *bufio.Reader, start []byte, err error) {
	whole = bufio.NewReaderSize(r, bufferBytes)
	start, err = whole.Peek(startBytes)
	// A gzip file that is cut short still gives what it has, and then fails again.
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return whole, start, err
}

// Escape writes each byte that is not UTF-8 as %E9 or the like. Output then stays valid UTF-8, and
// names that differ only in such a byte stay different.
func Escape(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	escaped := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			escaped = fmt.Appendf(escaped, "%%%X", text[0])
		} else {
			escaped = append(escaped, text[:size]...)
		}
		text = text[size:]
	}
	return escaped
}
