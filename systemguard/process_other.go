//go:build !unix && !windows

package systemguard

import "github.com/headroom/headroom/admit"

func processCPUSeconds() admit.Reading { return admit.Reading{} }
