package nccllog

import (
	"bytes"
	"io"

	"gocomm/internal/input"
)

const escape = 0x1b

// Open returns a log's plain text.
func Open(r io.Reader) (text io.Reader, compressed bool, err error) {
	r, compressed, err = input.Unpack(r)
	if err != nil {
		return nil, compressed, err
	}
	r, err = input.Text(r)
	if err != nil {
		return nil, compressed, err
	}
	return &plainText{text: r}, compressed, nil
}

// plainText undoes what terminals and web pages do to a log: escape sequences and no-break spaces.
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
			c.inEscape = b == '[' || b == escape || '0' <= b && b <= '?'
			if b != '\n' {
				rest = rest[1:]
			}
			continue
		}
		var plain []byte
		plain, rest, c.inEscape = bytes.Cut(rest, []byte{escape})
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
