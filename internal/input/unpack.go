package input

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
)

// Without these, an archive would be reported as a file with nothing in it.
var otherArchives = map[string]string{
	"\x28\xb5\x2f\xfd": "zstd",
	"\xfd7zXZ\x00":     "xz",
	"BZh9":             "bzip2",
	"PK\x03\x04":       "zip",
}

// IsGzip reports whether a file that starts so is gzip.
func IsGzip(start []byte) bool { return bytes.HasPrefix(start, []byte("\x1f\x8b")) }

// unpack returns what a gzip file holds, and any other file as it is. It refuses other archives.
func unpack(r io.Reader) (content io.Reader, compressed bool, err error) {
	content, start, err := peek(r)
	if err != nil {
		return nil, false, err
	}
	compressed = IsGzip(start)
	if compressed {
		content, err = gzip.NewReader(content)
		if err != nil {
			return nil, true, err
		}
		content, start, err = peek(content)
		if err != nil {
			return nil, true, err
		}
	}
	for magic, format := range otherArchives {
		if bytes.HasPrefix(start, []byte(magic)) {
			return nil, compressed, fmt.Errorf("this is a %s archive; unpack it first, since only plain text and gzip are read", format)
		}
	}
	return content, compressed, nil
}
