package verify

// tensorOutput returns what a call on an axis of a tensor must give.
func (k *Checker) tensorOutput(c Case) source {
	width, ranks := c.RowBytes(), int64(c.Member.Ranks)
	if c.Routine.RecvBlocks(c.Member.Ranks) > 1 {
		return byRows(width, func(dst []byte, row, column int64) { noise(int(row%ranks))(dst, row/ranks*width+column) })
	}
	whole := noise(c.Member.Rank)
	if c.Routine.Reduces() {
		_, whole = k.reduction(c)
	}
	return byRows(width, func(dst []byte, row, column int64) { whole(dst, (row*ranks+int64(c.Member.Rank))*width+column) })
}

// byRows is a source that asks for no more than one row at a time.
func byRows(width int64, fill func(dst []byte, row, column int64)) source {
	return func(dst []byte, offset int64) {
		for row, column := offset/width, offset%width; len(dst) > 0; row, column = row+1, 0 {
			length := min(int64(len(dst)), width-column)
			fill(dst[:length], row, column)
			dst = dst[length:]
		}
	}
}
