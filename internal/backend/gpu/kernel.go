package gpu

// #include "loop.h"
import "C"

import (
	_ "embed"
	"fmt"
	"os"

	"gocomm/cuda"
)

//go:embed copy_rows.ptx
var copyRowsPTX string

// copyKernel packs a tensor's narrow rows. Without it, the driver's 2-D copy packs them all.
type copyKernel struct{ loaded *cuda.Kernel }

// load runs before any communicator exists, since it would wait for a collective that waits for a peer.
func (k *copyKernel) load(context *cuda.Context) (err error) {
	if os.Getenv("GOCOMM_COPY_KERNEL") != "on" { // it has yet to run on a real GPU
		return nil
	}
	k.loaded, err = context.LoadKernel(copyRowsPTX, "copy_rows")
	if err != nil {
		return fmt.Errorf("the driver could not compile the kernel that GOCOMM_COPY_KERNEL asks for; unset that variable: %w", err)
	}
	return nil
}

func (k *copyKernel) handle() C.cuda_function {
	if k.loaded == nil {
		return nil
	}
	return C.cuda_function(k.loaded.Handle())
}

func (k *copyKernel) unload() error {
	if k.loaded == nil {
		return nil
	}
	return k.loaded.Unload()
}
