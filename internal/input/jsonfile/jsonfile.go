// Package jsonfile reads users' JSON files. Its errors are one line, describe the file and not Go's
// types, and leave naming the file to the caller.
package jsonfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"gocomm/internal/input"
)

const space = " \t\r\n"

// IsJSON reports whether the result of input.Text starts like a JSON object.
func IsJSON(text *bufio.Reader) bool {
	start, _ := text.Peek(text.Size()) // the next read fails in the same way
	return bytes.HasPrefix(bytes.TrimLeft(start, space), []byte("{"))
}

// IsHugeValue reports whether the result of input.Text starts like a JSON string or list, and has no
// line end in sight. No result looks so, and a reader of logs would go through all of it.
func IsHugeValue(text *bufio.Reader) bool {
	start, err := text.Peek(text.Size())
	return err == nil && bytes.ContainsAny(start[:1], `"[`) && !bytes.ContainsAny(start, "\r\n")
}

// Object is a well-formed JSON object in a file.
type Object struct {
	Text []byte
	Line int // on which it starts
}

// Split finds the objects in the result of ReadText, without copying them.
func Split(text []byte) ([]Object, error) {
	var objects []Object
	for line := 1; ; {
		rest := bytes.TrimLeft(text, space)
		line += newlines(text[:len(text)-len(rest)])
		if len(rest) == 0 {
			return objects, nil
		}
		object := Object{rest, line}
		if rest[0] != '{' {
			return nil, fmt.Errorf("line %d: something follows the end of the JSON", line)
		}
		length, err := object.length()
		if err != nil {
			return nil, err
		}
		object.Text, text = rest[:length], rest[length:]
		objects, line = append(objects, object), line+newlines(object.Text)
	}
}

// Read reads a file of one object, and of at most maxBytes.
func Read(r io.Reader, maxBytes int) (Object, error) {
	text, err := readText(r, maxBytes)
	if err != nil {
		return Object{}, err
	}
	objects, err := Split(text)
	if err != nil {
		return Object{}, err
	}
	if len(objects) > 1 {
		return Object{}, fmt.Errorf("line %d: a second JSON object follows the first", objects[1].Line)
	}
	return objects[0], nil
}

// ReadText returns a file of results that starts like JSON, as UTF-8.
func ReadText(r io.Reader) ([]byte, error) { return readText(r, maxResultBytes) }

func readText(r io.Reader, maxBytes int) ([]byte, error) {
	decoded, err := input.Text(r)
	if err != nil {
		return nil, err
	}
	if !IsJSON(decoded) {
		switch _, err := decoded.ReadByte(); {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the file is empty")
		case err != nil:
			return nil, err
		}
		return nil, errors.New("this is not a JSON object: it does not start with {")
	}
	text, err := readLimited(decoded, maxBytes)
	return input.Escape(text), err
}

func newlines(text []byte) int { return bytes.Count(text, []byte("\n")) }

// LineAt returns the file's line for an offset into Text.
func (o Object) LineAt(offset int64) int {
	return o.Line + newlines(o.Text[:min(offset, int64(len(o.Text)))])
}

// length finds the end of an object that other text may follow. A json.Decoder would need twice the
// object's size in memory to do so.
func (o Object) length() (int, error) {
	if json.Valid(o.Text) {
		return len(bytes.TrimRight(o.Text, space)), nil
	}
	syntax := new(json.SyntaxError)
	errors.As(json.Unmarshal(o.Text, new(struct{})), &syntax) // invalid text has no other error
	before := o.Text[:max(syntax.Offset-1, 0)]
	switch {
	case json.Valid(before):
		return len(bytes.TrimRight(before, space)), nil
	case !strings.HasPrefix(syntax.Error(), "unexpected end"):
		return 0, fmt.Errorf("line %d: not valid JSON: %w", o.LineAt(syntax.Offset-1), syntax)
	default:
		return 0, fmt.Errorf("line %d: the JSON is cut short", o.LineAt(int64(len(bytes.TrimRight(o.Text, space)))))
	}
}

// Decode fills in a struct, and ignores the fields that it lacks.
func (o Object) Decode(into any) error {
	err := json.Unmarshal(o.Text, into)
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
		return fmt.Errorf("line %d: %w", o.LineAt(mismatch.Offset), Explain(err))
	}
	if date := new(time.ParseError); errors.As(err, &date) {
		return fmt.Errorf("%.40q is not a time like 2026-01-31T09:00:00Z", date.Value)
	}
	return err
}

// Explain rewords the error for a value of the wrong type.
func Explain(err error) error {
	mismatch := new(json.UnmarshalTypeError)
	if !errors.As(err, &mismatch) {
		return err
	}
	field := "it"
	if mismatch.Field != "" {
		field = fmt.Sprintf("%q", mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:])
	}
	return fmt.Errorf("%s is a JSON %.40s, but must be %s", field, mismatch.Value, describe(mismatch.Type))
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int, reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a finite number"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
