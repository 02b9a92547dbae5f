package gpu

import (
	"errors"
	"fmt"

	"gocomm/internal/backend"
	"gocomm/internal/words"
	"gocomm/nccl"
)

// ncclMemory came from NCCL's allocator.
type ncclMemory struct {
	memory
	deregister func() error
}

func (c *comm) CanRegister(how backend.Registration) error {
	switch how {
	case backend.LocalBuffer:
		return c.library.Version.SupportsRegistration()
	case backend.SymmetricWindow:
		return c.library.Version.SupportsWindows()
	default:
		return nil
	}
}

func (c *comm) AllocRegistered(bytes int64, how backend.Registration) (backend.Memory, error) {
	if how == backend.Unregistered && c.library.Version.SupportsRegistration() != nil {
		return c.Alloc(bytes)
	}
	bytes = max(bytes, 1)
	m := &ncclMemory{memory{process: c.process}, func() error { return nil }}
	if err := c.context.Do(func() (err error) {
		m.address, err = nccl.Alloc(bytes)
		if err != nil {
			return fmt.Errorf("cannot allocate %s of GPU memory: %w", words.Bytes(bytes), err)
		}
		switch how {
		case backend.LocalBuffer:
			m.deregister, err = c.gpus.Register(m.address, bytes)
		case backend.SymmetricWindow:
			m.deregister, err = c.gpus.RegisterWindow(m.address, bytes)
		}
		return err
	}); err != nil {
		return nil, err
	}
	c.registered = append(c.registered, m)
	return m, nil
}

// deregisterAll serves the buffers that outlive the communicator, as a graph's do.
func (c *comm) deregisterAll() (err error) {
	for _, m := range c.registered {
		err = errors.Join(err, m.deregister())
	}
	return err
}

func (m *ncclMemory) Free() error {
	return m.context.Do(func() error { return errors.Join(m.deregister(), nccl.Free(m.address)) })
}
