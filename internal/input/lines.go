package input

import "bytes"

// ScanLines is bufio.ScanLines for a text in which a CR alone also ends a line.
func ScanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	switch end := lineEnd(data); {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, nil
	case end < 0, !atEOF && string(data[end:]) == "\r": // an LF may follow
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	default:
		return end + 1, data[:end], nil
	}
}

// lineEnd is bytes.IndexAny for CR and LF, but several times as fast.
func lineEnd(data []byte) int {
	const stride = 256
	for from := 0; from < len(data); from += stride {
		window := data[from:min(from+stride, len(data))]
		end := bytes.IndexByte(window, '\n')
		if end >= 0 {
			window = window[:end]
		}
		if cr := bytes.IndexByte(window, '\r'); cr >= 0 {
			return from + cr
		} else if end >= 0 {
			return from + end
		}
	}
	return -1
}
