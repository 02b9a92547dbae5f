// Package collectives runs collective operations on GPU memory through NCCL, or on host memory
// through MPI, with the same calls and the same results. Package world hands out the first [Comm].
//
// Every rank of a communicator must make the same collective calls in the same order, with the same
// type, length or shape, axis, reduction and root, and all in the blocking or all in the asynchronous
// form. A blocking call returns when this rank's part is done.
//
// # Buffers
//
// A [Buffer] is a flat run of elements, and has NCCL's collectives, such as [Comm.AllReduce]. A call
// is in place when its buffers overlap as NCCL defines: they are the same, or the smaller is this
// rank's own block of the larger (see [Buffer.Slice]). Any other overlap is an error. MPI requires an
// AllReduce, an AllGather or a ReduceScatter to be in place on all ranks or on none.
//
// [Comm.Group] makes several calls as one, such as the sends and receives of a halo exchange.
//
// # Tensors
//
// A [Tensor] adds a row-major shape, and the operations of tensor parallelism, along any axis. On 2
// ranks, along [LastAxis]:
//
//	SplitAxis          [4 6] to [4 3]     this rank's block
//	AllGatherAxis      [4 6] to [4 12]    every rank's input, joined
//	AllGatherPieces    [4 6] to [2 4 6]   every rank's input, unjoined
//	ReduceScatterAxis  [4 6] to [4 3]     this rank's block of the reduction
//
// They work on any communicator, such as those of [Comm.Split] and [Comm.Mesh]. The last argument is an
// [Output]. With a tensor or a [Named] buffer there, a loop allocates nothing after its first pass:
//
//	whole, err := comm.AllGatherAxis(part, collectives.LastAxis, collectives.Named("whole"))
//
// Along the first axis, an operation costs what the collective does. Along a later one, the data is
// packed in chunks, in scratch memory that the communicator keeps: at most one output or, if that is more,
// 64 KiB on a GPU and 1 MiB on the host. On a GPU the device does the packing, on the communicator's stream.
//
// An axis that does not divide, an output of the wrong shape, a shape that overflows and a freed tensor
// are errors, and nothing has then been sent. [Comm.CheckShapes] also catches ranks whose shapes differ.
//
// # Asynchronous operations
//
// Every call has a form that goes on while the program computes. On buffers it returns a [Request], and on
// tensors a [Handle]:
//
//	reducing, err := comm.AllReduceAsync(gradients, gradients, collectives.Sum)
//	...
//	err = reducing.Wait()
//
// A communicator runs its calls in order, blocking ones included, so one operation's output can be the
// next one's input without a wait. Nor can the program disturb what an operation is using:
//
//   - Reading its output, or writing to its input or output, waits for the operation.
//   - So does passing either to another communicator.
//   - Freeing either takes effect when the operation has finished. For wrapped memory it is an error.
//
// Closing a communicator, splitting it, and the end of world.Run wait for its operations too. A GPU has
// more waits:
//
//   - An operation that needs more scratch memory than any before it waits for the earlier ones.
//   - One for which NCCL has yet to connect, as a communicator's first, waits for the other ranks to start it.
//   - Closing a communicator waits for the operations of all.
//   - Freed memory returns to the driver once no operation is under way, and until then serves new
//     tensors of its size. An allocation that does not fit without it waits.
//
// # The program's own memory and kernels
//
// [WrapSlice], [Comm.WrapBytes] and [Comm.WrapDevice] make a buffer of memory that the program owns, and
// [Buffer.Pointer] gives any buffer's address. On a GPU, the program makes its CUDA calls inside [Comm.OnDevice].
// It launches kernels on [Comm.Stream], or on a stream of its own that it orders with [Comm.After] and [Comm.Before].
package collectives
