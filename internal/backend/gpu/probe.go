package gpu

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"gocomm/cuda"
)

// ErrAbsent means that the machine has no GPU at all, as opposed to one that cannot be used.
var ErrAbsent = errors.New("this machine has no NVIDIA GPU")

// Probe returns nil if this process can use a GPU.
func Probe() error {
	count, err := cuda.DeviceCount()
	if err == nil && count == 0 {
		err = cuda.ErrNoDevice
	}
	if err == nil {
		return nil
	}
	return diagnose(err, os.DirFS("/"))
}

func diagnose(err error, root fs.FS) error {
	nothingToDrive := errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) || errors.Is(err, cuda.ErrStubLibrary)
	if !nothingToDrive {
		return fmt.Errorf("the NVIDIA driver does not work: %w", err)
	}
	if !hasHardware(root) {
		return fmt.Errorf("%w (%w)", ErrAbsent, err)
	}
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && errors.Is(err, cuda.ErrNoDevice) {
		err = fmt.Errorf("%w, with CUDA_VISIBLE_DEVICES=%q", err, visible)
	}
	return fmt.Errorf("this machine has an NVIDIA GPU that cannot be used: %w", err)
}

// hasHardware looks for a GPU without the driver's help.
func hasHardware(root fs.FS) bool {
	const nvidia, displayController = "0x10de", "0x03"
	if nodes, _ := fs.Glob(root, "dev/nvidia[0-9]*"); len(nodes) > 0 {
		return true
	}
	devices, _ := fs.Glob(root, "sys/bus/pci/devices/*")
	for _, device := range devices {
		vendor, _ := fs.ReadFile(root, path.Join(device, "vendor"))
		class, _ := fs.ReadFile(root, path.Join(device, "class"))
		if strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayController) {
			return true
		}
	}
	return false
}

// VisibleGPUs returns how many GPUs this process may use.
func VisibleGPUs() int {
	count, _ := cuda.DeviceCount() // 0 after an error
	return count
}
