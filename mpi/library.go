package mpi

// #include "binding.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gocomm/internal/backend/dl"
	"gocomm/internal/job/launcher"
)

// Library identifies the MPI library in use.
type Library struct {
	// Version is a name and a number, such as "Open MPI 4.1.4".
	Version string
	Path    string
}

// file is the library that is bound.
var file dl.Library

func load() (_ Library, err error) {
	launch := launcher.DetectMPI()
	file, err = dl.OpenFirst("GOCOMM_MPI_LIB", launch.Libraries())
	if errors.Is(err, dl.ErrNotFound) {
		return Library{}, errors.New("no MPI library found: install Open MPI or MPICH (Debian and Ubuntu: " +
			"apt install openmpi-bin), load its module, or set GOCOMM_MPI_LIB to the launcher's libmpi.so")
	}
	if err != nil {
		return Library{}, err
	}
	if missing := C.gocomm_mpi_bind(file.Handle); missing != nil {
		return Library{}, fmt.Errorf("%s is not an MPI 3 library: it has no %s", file.Path, C.GoString(missing))
	}
	var banner [C.MPI_VERSION_BYTES]C.char
	var length C.int
	if code := C.mpi_Get_library_version(&banner[0], &length); code != 0 {
		return Library{}, fmt.Errorf("MPI_Get_library_version failed with code %d in %s", code, file.Path)
	}
	version, mpichFamily := describe(C.GoString(&banner[0]))
	// libmpi_abi reports MPICH's version, but has the handles of the MPI 5 standard interface.
	if C.gocomm_mpi.open_mpi == 0 && !mpichFamily || strings.HasPrefix(filepath.Base(file.Path), "libmpi_abi") {
		return Library{}, fmt.Errorf("%s (%s) has neither Open MPI's nor MPICH's binary interface", file.Path, version)
	}
	if !launch.Launched() {
		err = startAlone()
	}
	return Library{Version: version, Path: file.Path}, err
}

// startAlone keeps Open MPI 4 from starting a daemon for a single rank, which fails without ssh.
func startAlone() error {
	const isolated = "OMPI_MCA_ess_singleton_isolated"
	if _, set := os.LookupEnv(isolated); set {
		return nil
	}
	return os.Setenv(isolated, "1")
}

// describe shortens a library's banner, and tells whether it has MPICH's binary interface.
func describe(banner string) (version string, mpichFamily bool) {
	known := regexp.MustCompile(`(?i)(Open MPI|Intel\(R\) MPI|CRAY MPICH|MVAPICH2?|MPICH)[^\d\n]*(\d[\w.]*)`)
	match := known.FindStringSubmatch(banner)
	if match == nil {
		firstLine, _, _ := strings.Cut(banner, "\n")
		return strings.Join(strings.Fields(firstLine), " "), false
	}
	return strings.ReplaceAll(match[1], "(R)", "") + " " + match[2], match[1] != "Open MPI"
}
