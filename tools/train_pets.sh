#!/usr/bin/env bash
# Trains the shipped pets model: tools/train_pets.sh SHARED_DATA [more options of `train`]
# EfficientNet's ImageNet head is what tells a wolf from a dog, so the chain is named and not chosen.
set -euo pipefail
inkpaw train pets --promote --data "$1/pets" --backbones mobilenet-160,efficientnet-256 --hidden 32 \
    --credit "pets: 3,000 photos of Dogs vs. Cats, labelled by Petfinder's shelters; Elson, Douceur, Howell and Saul (2007); Microsoft's download carries CDLA-Permissive-2.0, by others' listings of it" \
    "${@:2}"
