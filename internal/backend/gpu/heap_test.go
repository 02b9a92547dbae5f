package gpu

import (
	"testing"

	"pgregory.net/rapid"

	"gocomm/cuda"
)

// smallDevice fails the test on a free that would wait for calls, unless it has just run out of memory.
type smallDevice struct {
	t         *rapid.T
	sizes     map[cuda.Address]int64
	last      cuda.Address
	room      int64
	calls     int
	exhausted bool
}

func (d *smallDevice) Alloc(bytes int64) (cuda.Address, error) {
	d.exhausted = bytes > d.room
	if d.exhausted {
		return 0, cuda.ErrOutOfMemory
	}
	d.last++
	d.sizes[d.last], d.room = bytes, d.room-bytes
	return d.last, nil
}

func (d *smallDevice) Free(address cuda.Address) error {
	if d.sizes[address] == 0 || d.calls > 0 && !d.exhausted {
		d.t.Fatalf("freed %d bytes with %d calls under way", d.sizes[address], d.calls)
	}
	d.room += d.sizes[address]
	delete(d.sizes, address)
	return nil
}

func TestMemoryIsFreedOnlyWhileTheDeviceIsIdleOrFull(t *testing.T) {
	const capacity = 12
	rapid.Check(t, func(t *rapid.T) {
		d := &smallDevice{t: t, sizes: map[cuda.Address]int64{}, room: capacity}
		h := &heap{driver: d}
		var held []block
		var used int64
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"begin": func(*rapid.T) { h.begin(); d.calls++ },
			"end": func(t *rapid.T) {
				calls := rapid.IntRange(0, d.calls).Draw(t, "calls")
				d.calls -= calls
				must(h.end(calls))
			},
			"alloc": func(t *rapid.T) {
				bytes := rapid.Int64Range(1, 4).Draw(t, "bytes")
				b, err := h.alloc(bytes)
				d.exhausted = false
				if (err == nil) != (used+bytes <= capacity) {
					t.Fatalf("%d bytes beside %d: %v", bytes, used, err)
				}
				if err == nil {
					held, used = append(held, block{b.address, bytes}), used+bytes
				}
			},
			"free": func(t *rapid.T) {
				if len(held) == 0 {
					t.Skip("nothing is allocated")
				}
				must(h.free(held[0]))
				held, used = held[1:], used-held[0].bytes
			},
			"": func(t *rapid.T) {
				seen := map[block]bool{}
				for _, b := range held {
					if seen[b] || d.sizes[b.address] != b.bytes {
						t.Fatalf("%v is shared, freed or of another size", b)
					}
					seen[b] = true
				}
				if d.calls == 0 && d.room != capacity-used {
					t.Fatalf("an idle device has %d bytes free, with %d in use", d.room, used)
				}
			},
		})
	})
}

func TestALoopThatNeverRestsReusesItsMemory(t *testing.T) {
	d := &smallDevice{sizes: map[cuda.Address]int64{}, room: 1000}
	h := &heap{driver: d}
	h.begin()
	for range 10 {
		if b, err := h.alloc(8); err != nil || h.free(b) != nil || d.last != 1 {
			t.Fatalf("%d allocations, %v", d.last, err)
		}
	}
}
