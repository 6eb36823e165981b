package load

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Lean returns conn with reads and writes that bypass the runtime's bookkeeping
// for blocking calls, which a non-blocking socket does not need. In a process
// that is mostly idle, each ordinary call wakes the runtime's monitor thread,
// and that was a third of the generator's CPU.
func Lean(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	return leanConn{conn, raw}
}

type leanConn struct {
	net.Conn
	raw syscall.RawConn
}

func (c leanConn) Read(p []byte) (int, error) {
	n, err := transfer(c.raw.Read, "read", syscall.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c leanConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		var n int
		n, err = transfer(c.raw.Write, "write", syscall.SYS_WRITE, p[written:])
		written += n
	}
	return written, err
}

// transfer makes one read or write, once the socket is ready for it.
func transfer(whenReady func(func(fd uintptr) bool) error, name string, trap uintptr, p []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = syscall.EINTR; errno == syscall.EINTR; {
			n, _, errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		}
		return errno != syscall.EAGAIN
	})
	if err != nil {
		return 0, err
	}
	if errno != 0 {
		return 0, os.NewSyscallError(name, errno)
	}
	return int(n), nil
}
