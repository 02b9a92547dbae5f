package flightrecorder

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Pickles are decoded here, and not by og-rek, which takes five times as long over a dump and empties a
// list that Python has written once and referred to again. Only the opcodes for plain data exist, so
// nothing in a pickle can be run.

// maxValues bounds the memory that a pickle can take. An entry with its stack trace has about 80.
const maxValues = 16_000_000

// A pickled value is a bool, an int64, a string, a *container, or nil for any other.
type container struct {
	// items of a dict are its keys and values in turn.
	items []any
}

// The opcodes, named as in Python's pickletools.
const (
	opMark, opStop, opNone                 = '(', '.', 'N'
	opBinInt, opBinInt1, opBinInt2         = 'J', 'K', 'M'
	opInt                                  = 'I'
	opBinFloat, opBinUnicode               = 'G', 'X'
	opEmptyList, opEmptyDict, opEmptyTuple = ']', '}', ')'
	opAppend, opAppends                    = 'a', 'e'
	opSetItem, opSetItems, opTuple         = 's', 'u', 't'
	opList, opDict                         = 'l', 'd'
	opBinPut, opLongBinPut                 = 'q', 'r'
	opBinGet, opLongBinGet                 = 'h', 'j'
	opProto, opTuple1, opTuple2, opTuple3  = 0x80, 0x85, 0x86, 0x87
	opNewTrue, opNewFalse, opLong1         = 0x88, 0x89, 0x8a
	opShortBinUnicode, opMemoize, opFrame  = 0x8c, 0x94, 0x95
)

var errDamaged = errors.New("the pickle is damaged")

type unpickler struct {
	rest        string
	stack, memo []any
	marks       []int
	values      int
	err         error
}

func unpickle(data string) (any, error) {
	u := &unpickler{rest: data}
	for u.err == nil {
		op := byte(u.number(1))
		if op == opStop && len(u.stack) == 1 {
			return u.stack[0], nil
		}
		u.run(op)
	}
	return nil, u.err
}

func (u *unpickler) run(op byte) {
	switch op {
	case opProto:
		u.take(1)
	case opFrame:
		u.take(8)
	case opMark:
		u.count()
		u.marks = append(u.marks, len(u.stack))
	case opNone:
		u.push(nil)
	case opNewTrue, opNewFalse:
		u.push(op == opNewTrue)
	case opBinInt1:
		u.push(u.number(1))
	case opBinInt2:
		u.push(u.number(2))
	case opBinInt:
		u.push(u.signed(4))
	case opLong1:
		u.push(u.signed(u.number(1)))
	case opInt:
		line := u.take(int64(len(u.rest) - len(strings.TrimLeft(u.rest, "-0123456789")) + 1))
		number, _ := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
		u.push(number)
	case opBinFloat:
		u.take(8)
		u.push(nil)
	case opShortBinUnicode:
		u.push(u.take(u.number(1)))
	case opBinUnicode:
		u.push(u.take(u.number(4)))
	case opEmptyList, opEmptyDict, opEmptyTuple:
		u.push(&container{})
	case opTuple1, opTuple2, opTuple3:
		u.push(&container{slices.Clone(u.pop(int(op-opTuple1) + 1))})
	case opTuple, opList, opDict:
		u.push(&container{slices.Clone(u.popToMark())})
	case opAppend:
		u.extend(u.pop(1))
	case opSetItem:
		u.extend(u.pop(2))
	case opAppends, opSetItems:
		u.extend(u.popToMark())
	case opBinPut:
		u.put(u.number(1))
	case opLongBinPut:
		u.put(u.number(4))
	case opMemoize:
		u.put(int64(len(u.memo)))
	case opBinGet:
		u.get(u.number(1))
	case opLongBinGet:
		u.get(u.number(4))
	case opStop:
		u.fail(errDamaged)
	default:
		u.fail(fmt.Errorf("the pickle has opcode 0x%02x, and only plain data is read", op))
	}
}

func (u *unpickler) fail(err error) {
	if u.err == nil {
		u.err = err
	}
}

func (u *unpickler) take(bytes int64) (taken string) {
	if bytes > int64(len(u.rest)) {
		u.fail(ErrCutShort)
		return ""
	}
	taken, u.rest = u.rest[:bytes], u.rest[bytes:]
	return taken
}

// number reads a little-endian integer, and keeps its lowest 64 bits.
func (u *unpickler) number(bytes int64) (n int64) {
	taken := u.take(bytes)
	for i := len(taken) - 1; i >= 0; i-- {
		n = n<<8 | int64(taken[i])
	}
	return n
}

func (u *unpickler) signed(bytes int64) int64 {
	unused := max(64-8*bytes, 0)
	return u.number(bytes) << unused >> unused
}

func (u *unpickler) count() {
	u.values++
	if u.values > maxValues {
		u.fail(fmt.Errorf("the pickle has more than %d million values", maxValues/1_000_000))
	}
}

func (u *unpickler) push(v any) {
	u.count()
	u.stack = append(u.stack, v)
}

// pop returns values that last until the next push.
func (u *unpickler) pop(n int) (popped []any) {
	if n < 0 || n > len(u.stack) {
		u.fail(errDamaged)
		return nil
	}
	popped, u.stack = u.stack[len(u.stack)-n:], u.stack[:len(u.stack)-n]
	return popped
}

func (u *unpickler) popToMark() []any {
	if len(u.marks) == 0 {
		u.fail(errDamaged)
		return nil
	}
	mark := u.marks[len(u.marks)-1]
	u.marks = u.marks[:len(u.marks)-1]
	return u.pop(len(u.stack) - mark)
}

func (u *unpickler) top() any {
	if len(u.stack) == 0 {
		u.fail(errDamaged)
		return nil
	}
	return u.stack[len(u.stack)-1]
}

func (u *unpickler) extend(items []any) {
	c, isContainer := u.top().(*container)
	if !isContainer {
		u.fail(errDamaged)
		return
	}
	c.items = append(c.items, items...)
}

// put relies on every pickler numbering its memo in order.
func (u *unpickler) put(index int64) {
	if index != int64(len(u.memo)) {
		u.fail(errDamaged)
		return
	}
	u.count()
	u.memo = append(u.memo, u.top())
}

func (u *unpickler) get(index int64) {
	if index >= int64(len(u.memo)) {
		u.fail(errDamaged)
		return
	}
	u.push(u.memo[index])
}
