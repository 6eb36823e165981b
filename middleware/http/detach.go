package headroomhttp

import "net/http"

// Detach says that the measured part of the request is over: the time so far is
// its latency, and its slot is free. Call it before a long wait that is no sign
// of overload, as in a long poll. Flushing and hijacking do the same.
//
// w is the handler's writer. Detach reports false, and does nothing, if the
// request is not guarded or a wrapper of w has no Unwrap method.
func Detach(w http.ResponseWriter) (guarded bool) {
	for reply := findReplyWriter(w); reply != nil; reply = findReplyWriter(reply.ResponseWriter) {
		reply.detach()
		guarded = true
	}
	return guarded
}

// findReplyWriter returns the writer of the innermost guard, or nil.
func findReplyWriter(w http.ResponseWriter) *replyWriter {
	for {
		switch wrapper := w.(type) {
		case *replyWriter:
			return wrapper
		case hijackWriter:
			return wrapper.replyWriter
		case interface{ Unwrap() http.ResponseWriter }:
			w = wrapper.Unwrap()
		default:
			return nil
		}
	}
}
