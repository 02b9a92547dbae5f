package verify

import (
	"math"
	"math/bits"

	"gocomm/internal/coll/dtype"
)

const (
	// maxContributors bounds the work of computing an expected value.
	maxContributors = 4096
	// float64Precision caps the 64-bit integers, since expected values are computed as float64.
	float64Precision = 53
)

// operands defines a reduction's inputs so that its result is the same in any order: they are whole
// numbers, small enough for every partial result to be exact. Where the type is too narrow for all
// ranks to add something, a window of contributors moves over the ranks from one element to the
// next, and the others give a value that changes nothing.
type operands struct {
	dtype.Type
	op           dtype.Op
	ranks        int
	contributors int
	// A contributor's magnitude is a whole number in [low, high] times scale, or for powersOfTwo
	// two to that number.
	low, high   uint64
	scale       float64
	powersOfTwo bool
	neutral     float64
	sign        uint64 // a float64's sign bit, if the type has negative numbers
}

func newOperands(t dtype.Type, op dtype.Op, ranks int) operands {
	precision := min(t.Precision(), float64Precision)
	limit := uint64(1) << precision
	if !t.Float() {
		limit--
	}
	o := operands{Type: t, op: op, ranks: ranks, low: 1, scale: 1}
	o.contributors = int(min(uint64(ranks), limit/4, maxContributors))
	o.high = limit / uint64(o.contributors)
	if !t.Unsigned() {
		o.sign = 1 << 63
	}
	switch {
	case op == dtype.MulSum:
		o.high /= 2 // room for the larger factor
	case op == dtype.Prod:
		o.contributors = min(ranks, max(precision/2, 2))
		o.low, o.high, o.neutral = 2, integerRoot(limit, o.contributors), 1
	case op == dtype.Min || op == dtype.Max:
		// The scale reaches the top bit, which tells an unsigned comparison from a signed one.
		o.high, o.scale = limit, math.Ldexp(1, t.Precision()-precision)
		if op == dtype.Min {
			o.neutral = float64(limit) * o.scale
		} else if !t.Unsigned() {
			o.neutral = -float64(limit) * o.scale
		}
	case op == dtype.Avg && t.Float() && (bits.OnesCount(uint(ranks)) > 1 || t.Size() == 1):
		// NCCL multiplies every input by a rounded 1/ranks. Two powers of two keep those products
		// exact, so that the result is rounded only twice.
		o.contributors, o.low, o.high, o.powersOfTwo = min(ranks, 2), 0, 4, true
		if 1/float64(ranks) < t.SmallestNormal() {
			o.high = 0 // 1/ranks has lost precision, and a larger input would magnify the loss
		}
	}
	return o
}

// integerRoot returns the largest number whose nth power is at most limit.
func integerRoot(limit uint64, n int) uint64 {
	root := math.Floor(math.Pow(float64(limit), 1/float64(n))) + 1
	for math.Pow(root, float64(n)) >= float64(limit) && root > 2 {
		root--
	}
	return uint64(root)
}

func (o operands) firstContributor(position int64) int {
	return int(position * int64(o.contributors) % int64(o.ranks))
}

func (o operands) input(rank int, position int64) float64 {
	if (rank-o.firstContributor(position)+o.ranks)%o.ranks >= o.contributors {
		return o.neutral
	}
	return o.contribution(rank, position)
}

// contribution runs once for each contributor to each element, on every rank, so it has no division
// and no branch on random bits.
func (o *operands) contribution(rank int, position int64) float64 {
	random := hash(rank, position)
	step, _ := bits.Mul64(random, o.high-o.low+1)
	magnitude := float64(int64(o.low+step)) * o.scale
	if o.powersOfTwo {
		magnitude = math.Ldexp(1, int(magnitude))
		random = hash(o.ranks, position) // one sign for both, as cancelling would magnify the rounding
	}
	return math.Float64frombits(math.Float64bits(magnitude) | random<<63&o.sign)
}

func (o operands) result(position int64) float64 {
	total, rank := o.neutral, o.firstContributor(position)
	for range o.contributors {
		switch value := o.contribution(rank, position); o.op {
		case dtype.Prod:
			total *= value
		case dtype.Min:
			total = min(total, value)
		case dtype.Max:
			total = max(total, value)
		case dtype.MulSum:
			total += value * dtype.MulSumFactor(rank)
		default:
			total += value
		}
		if rank++; rank == o.ranks {
			rank = 0
		}
	}
	switch {
	case o.op != dtype.Avg:
		return total
	case o.Float():
		return total / float64(o.ranks)
	default:
		return float64(int64(total) / int64(o.ranks))
	}
}

// period is the number of elements after which the operands repeat, which lets buffers be filled and
// checked at the speed of a copy. It is odd, long enough for every rank to contribute, and no divisor
// of count, so that a piece in the wrong place does not match.
func (o operands) period(count int64) int64 {
	period := max(8191, int64(o.ranks)|1)
	for count >= period && count%period == 0 {
		period += 2
	}
	return period
}

func (o operands) tile(period int64, value func(position int64) float64) []byte {
	tile := make([]byte, period*o.Size())
	for position := range period {
		o.Put(tile[position*o.Size():], value(position))
	}
	return tile
}
