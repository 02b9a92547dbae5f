package input

import (
	"bytes"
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
