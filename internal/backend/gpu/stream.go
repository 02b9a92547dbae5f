package gpu

import (
	"errors"

	"gocomm/cuda"
)

// ordering holds the events that order a program's streams against a communicator's. A wait is for what an
// event held when the wait was enqueued, so each can be recorded again at once.
type ordering struct{ after, before *cuda.Event }

func (o *ordering) close() error { return destroyEvents(o.after, o.before) }

// destroyEvents skips those that were never made.
func destroyEvents(events ...*cuda.Event) (err error) {
	for _, event := range events {
		if event != nil {
			err = errors.Join(err, event.Destroy())
		}
	}
	return err
}

func (c *comm) Stream() uintptr { return uintptr(c.stream.Handle()) }

func (c *comm) After(stream uintptr) error  { return c.order(&c.ordering.after, stream, c.Stream()) }
func (c *comm) Before(stream uintptr) error { return c.order(&c.ordering.before, c.Stream(), stream) }

func (c *comm) order(event **cuda.Event, first, then uintptr) error {
	if c.broken != nil {
		return c.broken
	}
	return c.context.Do(func() (err error) {
		if *event == nil {
			*event, err = c.context.NewEvent()
		}
		if err != nil {
			return err
		}
		return (*event).Order(first, then)
	})
}

func (p *process) MakeCurrent() error { return p.context.Do(func() error { return nil }) }
