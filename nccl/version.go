package nccl

import (
	"fmt"

	"gocomm/internal/coll/dtype"
)

// Version is a release of NCCL.
type Version struct{ Major, Minor, Patch int }

func decodeVersion(code int) Version {
	major := 10000
	if code < major { // through 2.8
		major = 1000
	}
	return Version{code / major, code % major / 100, code % 100}
}

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.Patch) }

// Supports returns an error that names the version needed, if v is too old for the type or the op.
func (v Version) Supports(t dtype.Type, op dtype.Op) error {
	switch {
	case t == dtype.Float8e4m3 || t == dtype.Float8e5m2:
		return v.require("fp8", 24)
	case op == dtype.MulSum:
		return v.require("mulsum", 11)
	case t == dtype.Bfloat16:
		return v.require("bfloat16", 10)
	case op == dtype.Avg:
		return v.require("avg", 10)
	}
	return nil
}

// SupportsGraphs returns an error if v's calls cannot be captured in a CUDA graph.
func (v Version) SupportsGraphs() error { return v.require("graph capture", 9) }

// SupportsSplit returns an error if v cannot split a communicator.
func (v Version) SupportsSplit() error { return v.require("splitting a communicator", 18) }

// Before reports whether v is older than a minor release of NCCL 2.
func (v Version) Before(minor int) bool { return v.Major <= 2 && v.Minor < minor }

func (v Version) require(feature string, minor int) error {
	if !v.Before(minor) {
		return nil
	}
	return fmt.Errorf("%s needs NCCL 2.%d, found %d.%d", feature, minor, v.Major, v.Minor)
}
