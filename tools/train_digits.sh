#!/usr/bin/env bash
# Trains the shipped digits model: tools/train_digits.sh SHARED_DATA WORK_FOLDER [more options of `train`]
# It needs Debian, for the fonts. Each is under the SIL Open Font, Apache 2.0 or Bitstream Vera licence.
set -euo pipefail
tools=$(realpath "$(dirname "$0")") data=$(realpath "$1")
mkdir -p "$2/fonts" && cd "$2"
for font in breip bwht cabin cantarell comic-neue crosextra-caladea crosextra-carlito dancingscript \
    dejavu-core dkg-handwriting ecolier-court humor-sans inconsolata kaushanscript klee kristi lato \
    league-spartan liberation2 open-sans oxygen quicksand roboto-unhinted sil-andika yusei-magic; do
    apt-get download -qq "fonts-$font" && dpkg -x "fonts-${font}_"*.deb "fonts/fonts-$font"
done
python "$tools/compose_ink.py" "$data" fonts .
inkpaw train digits --promote --hidden 640,256 --epochs 90 \
    --data "$data/mnist" --data "$data/digits/train-scans" --data "$data/digits/train-pen" \
    --data "$data/digits/train-sheets" --data digit-styles --data composed \
    --other not-digits --other composed-other \
    --credit "mnist: LeCun, Cortes and Burges, from NIST; usually given as CC BY-SA 3.0" \
    --credit "train-scans: Alex Schroeder's \"numbers\" collection; public domain by a third party's account" \
    --credit "train-pen: UCI Pen-Based Digits (Alpaydin and Alimoglu); CC BY 4.0" \
    --credit "train-sheets: BHMSDS (wblachowski); MIT" \
    --credit "not-digits: Omniglot (Lake, Salakhutdinov and Tenenbaum), MIT; BHMSDS, MIT; Quick, Draw! (Google), CC BY 4.0" \
    --credit "digit-styles, composed, composed-other: made by inkpaw's code, from the sets above and from free fonts" \
    "${@:3}"
