# Scales the Deployment shop on local saturation, in place of hpa.yaml.
# Downstream saturation is left out: more pods do not help a full database.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shop
spec:
  scaleTargetRef:
    name: shop
  # With no pod there is no signal, so never scale to 0.
  minReplicaCount: 2
  maxReplicaCount: 50
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # The sum is the demand in pods. KEDA divides it by the threshold, which keeps 30% spare.
        query: sum(max by (instance) (avg_over_time(headroom_saturation{job="shop", bottleneck="local"}[1m])))
        threshold: "0.7"
        # Missing data is an error, which holds the pods, and not a demand of 0.
        ignoreNullValues: "false"
