package collectives

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"unsafe"

	"gocomm/internal/coll/dtype"
)

// Element is a Go type that holds a tensor's elements. Each goes with the [DType] of its name. Go has
// no Float16, Bfloat16 or fp8, so float32 also goes with those, and is converted: it rounds to nearest
// even, and beyond the type's range becomes infinite or, in fp8, the largest value.
type Element interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64 | float32 | float64
}

// FromSlice returns a new tensor of T's type that holds the values, in row-major order. It is not
// collective.
func FromSlice[T Element](c *Comm, values []T, shape ...int) (*Tensor, error) {
	length, err := elements(typeOf[T](), shape)
	if err != nil {
		return nil, err
	}
	if err := sameLength(shape, length, len(values)); err != nil {
		return nil, err
	}
	t, err := c.NewTensor(DType(typeOf[T]()), shape...)
	if err != nil {
		return nil, err
	}
	if err := CopyIn(t, values); err != nil {
		return nil, errors.Join(err, t.Free())
	}
	return t, nil
}

// ToSlice returns a tensor's values in a new slice.
func ToSlice[T Element](t *Tensor) ([]T, error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	values := make([]T, t.Len())
	if err := CopyOut(values, t); err != nil {
		return nil, err
	}
	return values, nil
}

// CopyIn overwrites a tensor with a slice of exactly its length.
func CopyIn[T Element](to *Tensor, from []T) error {
	if err := to.matches(typeOf[T](), len(from)); err != nil {
		return err
	}
	t := to.data.dtype
	if t == typeOf[T]() {
		return to.data.write(0, bytesOf(from))
	}
	return inChunks(from, t, func(offset int64, values []T, encoded []byte) error {
		for i, v := range values {
			t.Round(encoded[int64(i)*t.Size():], float64(v))
		}
		return to.data.write(offset, encoded)
	})
}

// CopyOut overwrites a slice with a tensor of exactly its length.
func CopyOut[T Element](to []T, from *Tensor) error {
	if err := from.matches(typeOf[T](), len(to)); err != nil {
		return err
	}
	t := from.data.dtype
	if t == typeOf[T]() {
		return from.data.read(0, bytesOf(to))
	}
	return inChunks(to, t, func(offset int64, values []T, encoded []byte) error {
		if err := from.data.read(offset, encoded); err != nil {
			return err
		}
		for i := range values {
			values[i] = T(t.Value(encoded[int64(i)*t.Size():]))
		}
		return nil
	})
}

func (t *Tensor) matches(slice dtype.Type, length int) error {
	if err := t.usable(); err != nil {
		return err
	}
	want := t.data.dtype
	if want.Float() && want.Size() < dtype.Float32.Size() {
		want = dtype.Float32
	}
	if slice != want {
		return fmt.Errorf("a tensor of %s goes with a []%s, not a []%s", t.data.dtype, want, slice)
	}
	return sameLength(t.shape, t.data.length, length)
}

func sameLength(shape []int, length int64, slice int) error {
	if length != int64(slice) {
		return fmt.Errorf("shape %v has %d elements, but the slice has %d", shape, length, slice)
	}
	return nil
}

var typesByKind = [...]dtype.Type{
	reflect.Int8: dtype.Int8, reflect.Uint8: dtype.Uint8, reflect.Int32: dtype.Int32, reflect.Uint32: dtype.Uint32,
	reflect.Int64: dtype.Int64, reflect.Uint64: dtype.Uint64, reflect.Float32: dtype.Float32, reflect.Float64: dtype.Float64,
}

func typeOf[T Element]() dtype.Type { return typesByKind[reflect.TypeFor[T]().Kind()] }

func bytesOf[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), int64(len(values))*typeOf[T]().Size())
}

type chunk [256 << 10]byte

var chunkPool = sync.Pool{New: func() any { return new(chunk) }}

// inChunks visits the values a part at a time, with room for that part in another type.
func inChunks[T Element](values []T, t dtype.Type, visit func(offset int64, part []T, encoded []byte) error) error {
	w := chunkPool.Get().(*chunk)
	defer chunkPool.Put(w)
	var offset int64
	for part := range slices.Chunk(values, len(w)/int(t.Size())) {
		bytes := int64(len(part)) * t.Size()
		if err := visit(offset, part, w[:bytes]); err != nil {
			return err
		}
		offset += bytes
	}
	return nil
}
