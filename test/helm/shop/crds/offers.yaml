apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: offers.shop.test }
spec:
  group: shop.test
  scope: Namespaced
  names: { kind: Offer, plural: offers }
  versions:
    - name: v1
      served: true
      storage: true
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }
