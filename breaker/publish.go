package breaker

import "github.com/headroom/headroom/admit"

// unlock releases mu and publishes the changes made under it. One goroutine
// publishes at a time, which keeps their order and lets publish use the breaker.
func (b *Breaker) unlock() {
	defer b.mu.Unlock()
	for len(b.changes) > 0 && !b.publishing {
		change := b.changes[0]
		b.changes = b.changes[1:]
		b.publishUnlocked(change)
	}
}

func (b *Breaker) publishUnlocked(change admit.Event) {
	b.publishing = true
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		b.publishing = false
	}()
	b.publish(change)
}
