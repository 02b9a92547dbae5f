package torchtrace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// The JSON is scanned by hand, because encoding/json is several times too slow for traces of
// gigabytes. Values that are not needed are only skipped, and not checked.

const maxDepth = 64

var (
	errShort   = errors.New("the text ends within a value")
	errSyntax  = errors.New("this is not JSON")
	errTooDeep = fmt.Errorf("its JSON is nested more than %d deep", maxDepth)
)

const (
	isSeparator = 1 << iota
	endsString
	endsScalar
	isStructure
)

var classOf = func() (class [256]uint8) {
	for bit, members := range map[uint8]string{
		isSeparator: " \t\r\n,", endsString: "\"\\\n", endsScalar: " \t\r\n,]}\"[{\x00", isStructure: "\"[]{}",
	} {
		for _, b := range []byte(members) {
			class[b] |= bit
		}
	}
	return class
}()

func skipSeparators(text []byte, at int) int {
	for at < len(text) && classOf[text[at]]&isSeparator != 0 {
		at++
	}
	return at
}

// skipString starts at the opening quote. A line break is an error, so that a stray quote spoils one
// event and no more.
func skipString(text []byte, at int) (end int, err error) {
	for at++; at < len(text); at++ {
		b := text[at]
		switch {
		case classOf[b]&endsString == 0:
		case b == '"':
			return at + 1, nil
		case b == '\\':
			at++
		default:
			return 0, errSyntax
		}
	}
	return 0, errShort
}

func skipNested(text []byte, at int) (end int, err error) {
	for depth := 0; at < len(text); at++ {
		b := text[at]
		switch {
		case classOf[b]&isStructure == 0:
		case b == '"':
			at, err = skipString(text, at)
			if err != nil {
				return 0, err
			}
			at--
		case b == '{' || b == '[':
			depth++
			if depth > maxDepth {
				return 0, errTooDeep
			}
		case depth == 1:
			return at + 1, nil
		default:
			depth--
		}
	}
	return 0, errShort
}

func skipValue(text []byte, at int) (end int, err error) {
	if at == len(text) {
		return 0, errShort
	}
	switch text[at] {
	case '"':
		return skipString(text, at)
	case '{', '[':
		return skipNested(text, at)
	}
	for end = at; end < len(text); end++ {
		if classOf[text[end]]&endsScalar == 0 {
			continue
		}
		if end == at {
			return 0, errSyntax
		}
		return end, nil
	}
	return 0, errShort
}

// scanKey reads a key and its colon, and returns where the value starts.
func scanKey(text []byte, at int) (key []byte, next int, err error) {
	if text[at] != '"' {
		return nil, 0, errSyntax
	}
	end, err := skipString(text, at)
	if err != nil {
		return nil, 0, err
	}
	colon := skipSeparators(text, end)
	if colon == len(text) {
		return nil, 0, errShort
	}
	if text[colon] != ':' {
		return nil, 0, errSyntax
	}
	return text[at+1 : end-1], skipSeparators(text, colon+1), nil
}

// A value is the text of a JSON value, or empty for one that is absent.
type value []byte

// scanObject calls visit for each member of the object that text starts with, and returns its length.
func scanObject(text []byte, visit func(key []byte, v value)) (length int, err error) {
	if len(text) == 0 || text[0] != '{' {
		return 0, errSyntax
	}
	for at := skipSeparators(text, 1); at < len(text); at = skipSeparators(text, at) {
		if text[at] == '}' {
			return at + 1, nil
		}
		key, start, err := scanKey(text, at)
		if err != nil {
			return 0, err
		}
		at, err = skipValue(text, start)
		if err != nil {
			return 0, err
		}
		visit(key, text[start:at])
	}
	return 0, errShort
}

// members visits as much of an object as is well formed.
func (v value) members(visit func(key []byte, v value)) { _, _ = scanObject(v, visit) }

// items returns as much of an array as is well formed.
func (v value) items() (all []value) {
	if !v.isArray() {
		return nil
	}
	for at := skipSeparators(v, 1); ; {
		end, err := skipValue(v, at)
		if err != nil {
			return all
		}
		all = append(all, v[at:end])
		at = skipSeparators(v, end)
	}
}

func (v value) isArray() bool { return len(v) > 0 && v[0] == '[' }

// bare returns a string without its quotes but with its escapes, and any other value as it is.
func (v value) bare() []byte {
	if len(v) >= 2 && v[0] == '"' {
		return v[1 : len(v)-1]
	}
	return v
}

func (v value) text() string {
	if string(v) == "null" {
		return ""
	}
	if bytes.IndexByte(v, '\\') >= 0 {
		var unescaped string
		if json.Unmarshal(v, &unescaped) == nil {
			return unescaped
		}
	}
	return string(v.bare())
}

// whole returns a whole number, quoted or not, or otherwise the fallback.
func (v value) whole(fallback int64) int64 {
	if len(v) == 0 {
		return fallback
	}
	number, err := strconv.ParseInt(string(bytes.TrimSuffix(v.bare(), []byte(".0"))), 10, 64)
	if err != nil {
		return fallback
	}
	return number
}

// maxMicroseconds, some 140 years, leaves room to add a duration to a time.
const maxMicroseconds = math.MaxInt64 / 2 / 1000

// microseconds reads a time. A float64 would lose the decimals of one that counts from 1970.
func (v value) microseconds() (t time.Duration, ok bool) {
	whole, fraction, _ := bytes.Cut(v.bare(), []byte("."))
	micro, wholeOK := digits(whole)
	nano, fractionOK := digits(fraction)
	if wholeOK && fractionOK && len(whole) > 0 && len(fraction) <= 3 && micro <= maxMicroseconds {
		return time.Duration(micro*1000 + nano*[]int64{0, 100, 10, 1}[len(fraction)]), true
	}
	number, err := strconv.ParseFloat(string(v.bare()), 64)
	if err != nil || math.IsNaN(number) || math.Abs(number) > maxMicroseconds {
		return 0, false
	}
	return time.Duration(math.Round(number * 1000)), true
}

func digits(text []byte) (number int64, ok bool) {
	for _, b := range text {
		if b < '0' || b > '9' {
			return 0, false
		}
		number = number*10 + int64(b-'0')
	}
	return number, len(text) <= 18
}
