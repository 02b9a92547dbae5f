package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// Kind is a kind of file that PyTorch writes.
type Kind int

// The kinds.
const (
	NotPyTorch Kind = iota
	ProfilerTrace
	PickledDump
	JSONDump
)

var (
	traceKeys = []string{`"traceEvents"`, `"distributedInfo"`, `"deviceProperties"`}
	dumpKeys  = []string{"profiling_name", "pg_config", "pg_status", "time_created_ns"}
)

// identify tells the kind of a file, gzipped or not, from its start. It returns the whole file again.
func identify(r io.Reader) (whole io.Reader, kind Kind, err error) {
	buffered := bufio.NewReaderSize(r, bufferBytes)
	start, err := buffered.Peek(bufferBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, NotPyTorch, err
	}
	return buffered, kindOf(preview(start)), nil
}

// Unpacked is Text for a file that may be gzip.
func Unpacked(r io.Reader) (io.Reader, error) {
	content, _, err := unpack(r)
	if err != nil {
		return nil, err
	}
	return Text(content)
}

// preview returns the text that the start of a file holds, gzipped or not, or nothing if it has none.
func preview(start []byte) []byte {
	text, err := Unpacked(bytes.NewReader(start))
	if err != nil {
		return nil
	}
	start, _ = io.ReadAll(io.LimitReader(text, bufferBytes)) // the start of a gzip file ends early
	return start
}

func kindOf(start []byte) Kind {
	has := func(quote string, keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return bytes.Contains(start, []byte(quote+key+quote)) })
	}
	const pickleProtocol = 0x80
	text := bytes.TrimSpace(start)
	switch {
	case len(text) == 0:
		return NotPyTorch
	case start[0] == pickleProtocol && has("", dumpKeys...):
		return PickledDump
	case text[0] == '{' && has("", traceKeys...), text[0] == '[' && has(`"`, "ph") && has(`"`, "ts"):
		return ProfilerTrace
	case text[0] == '{' && has(`"`, dumpKeys...):
		return JSONDump
	default:
		return NotPyTorch
	}
}
