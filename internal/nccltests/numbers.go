package nccltests

import (
	"regexp"
	"strconv"
	"strings"
)

var (
	wholePrefix = regexp.MustCompile(`^\s*([-+]?(?:0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*))(.*)$`)
	sizePrefix  = regexp.MustCompile(`^\s*\+?(?:(0x[0-9a-f]+)|((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*(?:([kmg]).*)?$`)
)

// PlainWhole returns in decimal what nccl-tests reads in a flag, as C's strtol does, and whether it
// ignores the end of the text. A text that starts with no number is returned as it is.
func PlainWhole(text string) (plain string, cut bool) {
	match := wholePrefix.FindStringSubmatch(text)
	if match == nil {
		return text, false
	}
	n, err := strconv.ParseInt(match[1], 0, 64)
	if err != nil {
		return text, false
	}
	return strconv.FormatInt(n, 10), strings.TrimSpace(match[2]) != ""
}

// PlainSize returns in bytes a size such as 1e4 or 0x10K. Any other text is returned as it is.
func PlainSize(text string) string {
	match := sizePrefix.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return text
	}
	number := match[2]
	if match[1] != "" {
		number = match[1] + "p0"
	}
	size, err := strconv.ParseFloat(number, 64)
	size *= map[string]float64{"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}[match[3]]
	if err != nil || size >= 1<<63 {
		return text
	}
	return strconv.FormatInt(int64(size), 10)
}
