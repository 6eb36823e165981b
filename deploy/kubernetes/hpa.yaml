# Scales the Deployment shop on local saturation. It needs prometheus-adapter,
# with the rule in prometheus-adapter-values.yaml.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: shop
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: shop
  minReplicas: 2
  maxReplicas: 50
  metrics:
    - type: Pods
      pods:
        metric:
          name: headroom_local_saturation
        target:
          type: AverageValue
          # Refusals begin at 1, so this keeps 30% spare.
          averageValue: 700m
  behavior:
    scaleUp:
      # Saturation says how many pods are needed, so let one step go most of the way.
      policies:
        - type: Percent
          value: 300
          periodSeconds: 60
