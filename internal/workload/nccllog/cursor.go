package nccllog

// maxDigits keeps a decimal number within an int64.
const maxDigits = 18

type byteSet [256]bool

const (
	digitBytes  = "0123456789"
	letterBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

var (
	digits    = setOf(digitBytes)
	hexDigits = setOf(digitBytes + "abcdef")
	letters   = setOf(letterBytes)
	nameBytes = setOf(digitBytes + letterBytes + "._-")
	tagBytes  = setOf(letterBytes + " ")
)

func setOf(members string) *byteSet {
	var set byteSet
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// A cursor reads fields from left to right. One that is missing sets failed, so a line is checked
// once, at its end.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) accept(text string) bool {
	if len(c.rest) < len(text) || string(c.rest[:len(text)]) != text {
		return false
	}
	c.rest = c.rest[len(text):]
	return true
}

func (c *cursor) expect(text string) {
	if !c.accept(text) {
		c.failed = true
	}
}

func (c *cursor) take(set *byteSet) []byte {
	rest, n := c.rest, 0
	for n < len(rest) && set[rest[n]] {
		n++
	}
	c.rest, c.failed = rest[n:], c.failed || n == 0
	return rest[:n]
}

func (c *cursor) number() int64 {
	n, ok := decimal(c.take(digits))
	c.failed = c.failed || !ok
	return n
}

// cInt reads what NCCL holds in a C int.
func (c *cursor) cInt() int {
	n := c.number()
	c.failed = c.failed || n >= 1<<31
	return int(n)
}

// address returns a pointer's hex digits, or none for NULL.
func (c *cursor) address() []byte {
	if c.accept("0x") {
		return c.take(hexDigits)
	}
	c.expect("(nil)")
	return nil
}

func (c *cursor) pointer() uint64 { return hex(c.address()) }

func hex(text []byte) uint64 {
	var value uint64
	for _, digit := range text {
		value = value<<4 | uint64(digit&0xf+9*(digit>>6))
	}
	return value
}

func decimal(text []byte) (int64, bool) {
	var n int64
	for _, digit := range text {
		n = n*10 + int64(digit-'0')
	}
	return n, len(text) > 0 && len(text) <= maxDigits
}

func cutSuffix(text []byte, suffix string) ([]byte, bool) {
	n := len(text) - len(suffix)
	if n < 0 || string(text[n:]) != suffix {
		return text, false
	}
	return text[:n], true
}

func cutTrailing(text []byte, set *byteSet) (before, trailing []byte) {
	n := len(text)
	for n > 0 && set[text[n-1]] {
		n--
	}
	return text[:n], text[n:]
}
