apiVersion: v2
name: firesteel
description: Runs Spark-style batch jobs on Kubernetes without a JVM.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.33.0-0"
keywords: [spark, batch, operator]
