package verify

import "encoding/binary"

// source writes the bytes of an endless sequence, from an offset on.
type source func(dst []byte, offset int64)

// hash mixes a rank and a position, with the finaliser of SplitMix64.
func hash(rank int, position int64) uint64 {
	x := (uint64(rank+1)<<44 + uint64(position)) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// noise is what a rank sends in a routine that only moves data. It never repeats, so a piece that
// lands in the wrong place is seen whatever the distance.
func noise(rank int) source {
	const word = 8
	return func(dst []byte, offset int64) {
		skip := offset % word
		for position := offset / word; len(dst) > 0; position++ {
			if skip == 0 && len(dst) >= word {
				binary.LittleEndian.PutUint64(dst, hash(rank, position))
				dst = dst[word:]
				continue
			}
			var partial [word]byte
			binary.LittleEndian.PutUint64(partial[:], hash(rank, position))
			dst, skip = dst[copy(dst, partial[skip:]):], 0
		}
	}
}

// pairNoise is what one rank sends to another in an alltoallv. The receiver cannot know where its share
// lay in the sender's buffer, so the pair picks a place in the sender's noise.
func pairNoise(from, to int) source {
	start := int64(hash(to, 0)>>20) &^ 7 // on a whole word
	return func(dst []byte, offset int64) { noise(from)(dst, start+offset) }
}

// repeat is a tile, over and over.
func repeat(tile []byte) source {
	return func(dst []byte, offset int64) {
		for start := offset % int64(len(tile)); len(dst) > 0; start = 0 {
			dst = dst[copy(dst, tile[start:]):]
		}
	}
}
