# Save as .gitlab-ci.yml, with models.json at the top of the repository. docs/ci.md explains it.
#
# It needs no cache server: each shard keeps its entries in GitLab's own cache.
stages: [build, deploy]

variables:
  NPUC_WHEEL: tools/npuc-0.1.0-py3-none-linux_x86_64.whl # a path or a URL; the boards need the same build

default:
  image: python:3.12-bookworm
  before_script:
    - pip install "$NPUC_WHEEL"

prebuild:
  stage: build
  parallel: 2
  cache:
    # A new manifest can move a job to another shard, and its old entry must not reach the last stage.
    key:
      prefix: npuc-$CI_NODE_INDEX-of-$CI_NODE_TOTAL
      files: [models.json]
    paths: [npuc-cache]
    when: always
  script:
    - npuc cache prune --cache-dir npuc-cache --older-than 30 --max-size 2G
    - npuc prebuild models.json --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --junit models.xml
  artifacts:
    when: always
    paths: [npuc-cache]
    reports:
      junit: models.xml

# GitLab unpacks the shards' folders over each other. This proves that the result has every model for the boards.
collect:
  stage: deploy
  script:
    - npuc prebuild models.json --require-cache-hit
  artifacts:
    paths: [npuc-cache]
