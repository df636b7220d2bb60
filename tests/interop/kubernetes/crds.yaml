# Only the fields of agent-sandbox's resources that sandbar uses. Any other is refused under strict validation.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.agents.x-k8s.io
spec:
  group: agents.x-k8s.io
  scope: Namespaced
  names: {kind: Sandbox, plural: sandboxes}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [podTemplate]
              properties:
                podTemplate: *anything
                volumeClaimTemplates: {type: array, items: *anything}
                operatingMode: {type: string, enum: [Running, Suspended], default: Running}
                shutdownTime: {type: string, format: date-time}
                shutdownPolicy: {type: string, enum: [Retain, Delete], default: Retain}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxclaims.extensions.agents.x-k8s.io
spec:
  group: extensions.agents.x-k8s.io
  scope: Namespaced
  names: {kind: SandboxClaim, plural: sandboxclaims}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              required: [warmPoolRef]
              properties:
                warmPoolRef: {type: object, properties: {name: {type: string}}}
                env: {type: array, items: *anything}
                lifecycle:
                  type: object
                  properties:
                    shutdownTime: {type: string, format: date-time}
                    shutdownPolicy: {type: string, enum: [Retain, Delete]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxwarmpools.extensions.agents.x-k8s.io
spec:
  group: extensions.agents.x-k8s.io
  scope: Namespaced
  names: {kind: SandboxWarmPool, plural: sandboxwarmpools}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                replicas: {type: integer}
                sandboxTemplateRef: *anything
