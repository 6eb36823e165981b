package main

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/headroom/headroom"
	"github.com/headroom/headroom/degrade"
	headroomgrpc "github.com/headroom/headroom/middleware/grpc"
	headroomhttp "github.com/headroom/headroom/middleware/http"
)

type front struct {
	orders    *grpc.ClientConn
	lastKnown *degrade.Fallback[int64]
	coupons   *degrade.Feature
}

// itemPage says where its figure came from, so that an old one cannot pass for new.
type itemPage struct {
	Left       int64   `json:"left"`
	Origin     string  `json:"origin"`
	AgeSeconds float64 `json:"age_seconds"`
	Coupon     string  `json:"coupon,omitempty"`
}

func (s *shop) startFront(own *service, ordersAddress string) error {
	lastKnown, err := degrade.NewFallback(own.guard, degrade.FallbackSettings[int64]{Name: "last known stock", CacheSize: 1000})
	if err != nil {
		return err
	}
	options := headroomgrpc.DialOptions(own.calls, headroomgrpc.WithDependency("orders"),
		headroomgrpc.WithRepeatable(func(_ context.Context, method string) bool { return method == availableMethod }))
	conn, err := grpc.NewClient(ordersAddress, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, func() { _ = conn.Close() })
	f := &front{conn, lastKnown, own.levels.Feature("coupons", 2)}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /shop/items/{item}", f.show)
	mux.HandleFunc("POST /shop/orders/{item}", f.order)
	s.pages.Handle("/shop/", headroomhttp.Middleware(own.guard, headroomhttp.WithPriority(buyersFirst))(mux))
	return nil
}

func buyersFirst(r *http.Request) headroom.Priority {
	if r.Method == http.MethodPost {
		return headroom.Critical
	}
	return headroom.Normal
}

func (f *front) ask(r *http.Request, method string) (left int64, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	reply := new(wrapperspb.Int64Value)
	err = f.orders.Invoke(ctx, method, wrapperspb.String(r.PathValue("item")), reply)
	return reply.GetValue(), err
}

func (f *front) show(w http.ResponseWriter, r *http.Request) {
	answer, err := f.lastKnown.Do(r.Context(), degrade.Public(r.PathValue("item")), func(context.Context) (int64, error) {
		return f.ask(r, availableMethod)
	})
	if err != nil {
		fail(w, r, err)
		return
	}
	page := itemPage{Left: answer.Value, Origin: answer.Origin.String(), AgeSeconds: answer.Age.Seconds()}
	if f.coupons.On() {
		page.Coupon = "TEA10"
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(page)
}

// order has no fallback: a buyer must hear the truth.
func (f *front) order(w http.ResponseWriter, r *http.Request) {
	if _, err := f.ask(r, placeMethod); err != nil {
		fail(w, r, err)
		return
	}
	w.WriteHeader(http.StatusCreated)
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	if status.Code(err) == codes.NotFound {
		http.NotFound(w, r)
		return
	}
	headroomhttp.WriteError(w, r, err)
}
