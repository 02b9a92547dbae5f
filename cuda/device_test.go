package cuda

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gocomm/internal/backend/dl"
)

// loadSimulatedDriver gives the library the driver's soname, so that the binding finds it loaded.
func loadSimulatedDriver(t *testing.T) {
	t.Setenv("SIM_GPUS", "2")
	t.Setenv("SIM_CAPABILITY", "86")
	t.Setenv("SIM_MEMORY", "1048576")
	t.Setenv("CUDA_VISIBLE_DEVICES", "0,1")
	library := filepath.Join(t.TempDir(), "libcuda.so.1")
	sources, _ := filepath.Glob("../internal/e2e/testdata/sim/cuda_*.c")
	options := []string{"-shared", "-fPIC", "-pthread", "-Wl,-soname,libcuda.so.1", "-o", library}
	if output, err := exec.Command("cc", append(options, sources...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if _, err := dl.Open(library); err != nil {
		t.Fatal(err)
	}
}

func TestDevicesOfTheSimulatedDriver(t *testing.T) {
	loadSimulatedDriver(t)
	if count, err := DeviceCount(); count != 2 || err != nil {
		t.Fatalf("there are %d devices: %v", count, err)
	}
	first, _ := GetDevice(0)
	second, err := GetDevice(1)
	if err != nil || second.Name != "simulated" || second.Capability != 86 || second.UUID == first.UUID || second.PCIBusID == first.PCIBusID {
		t.Fatalf("got %+v and %+v: %v", first, second, err)
	}

	const invalidDevice = Error(101)
	if _, err := (Device{Ordinal: 2}).Retain(); !errors.Is(err, invalidDevice) || !strings.HasPrefix(err.Error(), "cuDeviceGet: ") {
		t.Errorf("retaining a device that does not exist gave %v", err)
	}

	context, err := second.Retain()
	if err != nil {
		t.Fatal(err)
	}
	err = context.Do(func() error {
		_, err := context.Alloc(2 << 20)
		return err
	})
	if !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("allocating twice the device's memory gave %v", err)
	}
	if err := context.Release(); err != nil {
		t.Error(err)
	}
	if err := context.Release(); err == nil {
		t.Error("a context was released more often than it was retained")
	}
}
