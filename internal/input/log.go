package input

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
)

const escapeByte = 0x1b

// Log returns a log's plain text. The log may be gzip.
func Log(r io.Reader) (text io.Reader, compressed bool, err error) {
	r, compressed, err = unpack(r)
	if err != nil {
		return nil, compressed, err
	}
	r, err = Text(r)
	if err != nil {
		return nil, compressed, err
	}
	return &plainText{text: r}, compressed, nil
}

// plainText removes the escape sequences that terminals add to a log, and replaces the no-break spaces
// that web pages add.
type plainText struct {
	text     io.Reader
	inEscape bool
}

func (c *plainText) Read(p []byte) (int, error) {
	n, err := c.text.Read(p)
	kept := 0
	for rest := p[:n]; len(rest) > 0; {
		if c.inEscape {
			b := rest[0]
			c.inEscape = b == '[' || b == escapeByte || '0' <= b && b <= '?'
			if b != '\n' {
				rest = rest[1:]
			}
			continue
		}
		var plain []byte
		plain, rest, c.inEscape = bytes.Cut(rest, []byte{escapeByte})
		kept += copy(p[kept:], plain)
	}
	return plainSpaces(p[:kept]), err
}

// plainSpaces returns the new length of text. It takes a no-break space's two bytes one at a time,
// since a read can end between them, and no other character outside ASCII matters.
func plainSpaces(text []byte) int {
	const lead, trail = 0xc2, 0xa0
	if bytes.IndexByte(text, lead) < 0 && bytes.IndexByte(text, trail) < 0 {
		return len(text)
	}
	kept := text[:0]
	for _, b := range text {
		if b == trail {
			b = ' '
		}
		if b != lead {
			kept = append(kept, b)
		}
	}
	return len(kept)
}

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
