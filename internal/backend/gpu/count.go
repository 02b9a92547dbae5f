package gpu

import (
	"errors"
	"os"
	"time"

	"gocomm/cuda"
	"gocomm/internal/job/deadline"
)

// Absent reports whether Probe would return ErrAbsent. It does not start the driver, which takes seconds,
// where it can see a GPU without it.
func Absent() bool {
	const limit = 2 * time.Second // with no GPU there is nothing to wait for
	return !hasHardware(os.DirFS("/")) && errors.Is(deadline.Do(deadline.After(limit), Probe), ErrAbsent)
}

// UUIDs lists the GPUs that this process can use.
func UUIDs() (uuids []string, err error) {
	if err := Probe(); err != nil {
		return nil, err
	}
	count, err := cuda.DeviceCount()
	if err != nil {
		return nil, err
	}
	for ordinal := range count {
		device, err := cuda.GetDevice(ordinal)
		if err != nil {
			return nil, err
		}
		uuids = append(uuids, device.UUID)
	}
	return uuids, nil
}
